"""A real server on loopback, through real nights."""

import asyncio
import shlex
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from support import RELEASED, ROOT, RUN_PY, blocks, own_files

import gbsr_tf
from benchmarks.server_process import Client, server, wait_for

pytest.importorskip("fastapi")
pytest.importorskip("uvicorn")

from gbsr_tf.serving import live, messages
from gbsr_tf.serving import server as routes

FILES = RELEASED / "clicks.csv", RELEASED / "follows.csv"


@pytest.fixture(autouse=True)
def _no_token(monkeypatch):
    monkeypatch.delenv("GBSR_TOKEN", raising=False)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    run = gbsr_tf.train(*FILES, epochs=0, run_dir=tmp_path_factory.mktemp("served"))
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("GBSR_TOKEN", raising=False)
        with server(f"--run_dir={run.path}") as port:
            yield run, port


@pytest.fixture
def ask(served):
    with closing(Client(served[1])) as client:
        yield client.ask


@pytest.mark.parametrize(
    ("body", "unknown"),
    [
        ({}, []),
        ({"user": "u1", "k": 3, "exclude": ["i2", 7], "only": None}, ["7"]),
        ({"user": "u1", "only": []}, []),
        ({"user": "u1", "only": ["i1", "i2", "i3"], "include_known": True}, []),
        ({"user": "who", "items": ["i1", "张"], "friends": ["u2"]}, ["who", "张"]),
    ],
)
def test_it_answers_as_python_does(served, ask, body, unknown):
    run, arguments = served[0], {"items": [], "fallback": True} | body
    expected = run.recommend(arguments.pop("user", None), **arguments)[["item", "score"]]
    status, answer = ask("/recommend", body)
    assert (status, answer["unknown"], answer["version"]) == (200, unknown, run.metrics["version"])
    assert answer["items"] == expected.to_dict("records")
    assert bool(answer["items"]) == (body.get("only") != [])


def test_similar_health_and_the_openapi_page(served, ask):
    expected = served[0].similar("i1", 3)[["item", "score"]].to_dict("records")
    assert ask("/similar", {"item": "i1", "k": 3})[1]["items"] == expected
    assert ask("/similar", {"item": "what"})[1] == ask("/recommend", {})[1] | {"unknown": ["what"]}
    assert ask("/health") == (200, {"status": "ok", "version": served[0].metrics["version"]})
    body = ask("/openapi.json")[1]["paths"]["/recommend"]["post"]["requestBody"]
    assert body["content"]["application/json"]["schema"]["properties"]["k"]["maximum"] == 1000


REFUSED = {
    "cut short": (b'{"user": ', 422, None),
    "no object": (b"[1]", 422, None),
    "deep": (b"[" * 100_000, 422, None),
    "not UTF-8": (b'{"user": "\xff"}', 422, None),
    "half a character": (b'{"user": "\\ud800"}', 422, None),
    "NaN": (b'{"k": NaN}', 422, "k"),
    "k of 0": ({"k": 0}, 422, "k"),
    "large k": ({"k": messages.MAX_K + 1}, 422, "k"),
    "true": ({"user": True}, 422, "user"),
    "no list": ({"exclude": "i1"}, 422, "exclude"),
    "misspelt": ({"exlude": ["i1"]}, 422, "exlude"),
    "long profile": ({"items": [1] * (messages.MAX_PROFILE_IDS + 1)}, 422, "items"),
    "long filter": ({"only": [1] * (messages.MAX_FILTER_IDS + 1)}, 422, "only"),
    "large body": (b" " * (messages.MAX_BODY_BYTES + 1), 413, None),
    "explain": ({"user": "u1", "explain": True}, 403, "explain"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_wrong_request_gets_a_typed_error_and_the_next_is_answered(ask, name):
    body, status, field = REFUSED[name]
    found, answer = ask("/recommend", body)
    kind = {422: "invalid", 413: "too_large", 403: "forbidden"}[status]
    assert (found, answer["error"]["type"], answer["error"]["field"]) == (status, kind, field)
    assert ask("/recommend", {"only": [1] * messages.MAX_FILTER_IDS, "k": 1000})[0] == 200


def test_without_a_token_it_stays_on_this_machine(ask, gbsr, monkeypatch):
    assert ask("/recommend", {}, Host="shop.example")[0] == 403
    assert ask("/recommend", {}, Host="localhost:80")[0] == 200
    monkeypatch.delattr(routes, "_listener")
    assert "set GBSR_TOKEN" in gbsr("serve", "--host=0.0.0.0", "--run_dir=r", status=2).err


def test_a_token_guards_every_route_but_health(served, monkeypatch):
    monkeypatch.setenv("GBSR_TOKEN", "made up")
    with (
        server(f"--run_dir={served[0].path}", "--explain") as port,
        closing(Client(port)) as client,
    ):
        assert client.ask("/health")[0] == 200
        guarded = {"/recommend": {}, "/similar": {}, "/docs": None, "/openapi.json": None}
        for route, body in guarded.items():
            assert client.ask(route, body)[0] == 401
            assert client.ask(route, body, Authorization="Bearer made")[0] == 401
        body = {"user": "u1", "explain": True}
        items = client.ask("/recommend", body, Authorization="Bearer made up")[1]["items"]
    assert items == served[0].recommend("u1", explain=True).iloc[:, 2:].to_dict("records")


@pytest.mark.parametrize(("padding", "quick_seconds"), [(3000, 1000), (0, -1)])
def test_a_long_request_or_a_slow_run_holds_up_no_other(
    served, monkeypatch, padding, quick_seconds
):
    monkeypatch.setattr(routes, "_QUICK_SECONDS", quick_seconds)
    testclient = pytest.importorskip("fastapi.testclient")
    app, begun, over = (
        routes.make_app(live.Live(served[0].path)),
        *(threading.Event() for _ in "12"),
    )
    monkeypatch.setattr(routes.Query, "similar", lambda *_: begun.set() or [] * over.wait(30))
    with testclient.TestClient(app, "http://localhost") as client, ThreadPoolExecutor() as pool:
        client.post("/recommend")
        slow = pool.submit(client.post, "/similar", json={"item": "i1" + " " * padding})
        begun.wait(30)
        assert client.get("/health").is_success
        assert client.post("/recommend").is_success
        assert not slow.done()
        over.set()


def test_connections_send_without_delay():
    async def accepted_option():
        found = asyncio.Future()

        def accept(reader, writer):
            option = socket.IPPROTO_TCP, socket.TCP_NODELAY
            found.set_result(writer.get_extra_info("socket").getsockopt(*option))
            writer.close()

        listener = routes._listener("127.0.0.1", 0)
        async with await asyncio.start_server(accept, sock=listener):
            with socket.create_connection(listener.getsockname()):
                return await found

    assert asyncio.run(accepted_option())


def test_no_request_fails_through_nights_a_kill_damage_and_a_rollback(gbsr):
    clicks = [(f"u{u}", f"i{u % 4}{(u + n) % 9}") for u in range(40) for n in range(6)]

    def files(night):
        return *own_files([*clicks, (f"new{night}", "i00")], "u0,u4"), "--publish=live", "--keep=2"

    def publish(night):
        gbsr(*files(night), "--epochs=0")
        return gbsr_tf.Run("live").metrics["version"]

    def health():
        with closing(Client(port)) as client:
            return client.ask("/health")[1]

    def keep_asking():
        with closing(Client(port)) as client:
            while not is_over.wait(0.01):
                status, answer = client.ask("/recommend", {"user": "new2"})
                seen.add((status, answer["version"], *answer["unknown"]))

    first, seen, is_over = publish(1), set(), threading.Event()
    with server("--run_dir=live") as port, ThreadPoolExecutor() as pool:
        asking = pool.submit(keep_asking)
        try:
            slow = "--learning_rate=1e-6", "--epochs=100000"
            with subprocess.Popen([*RUN_PY, *files(9), *slow], stderr=subprocess.DEVNULL) as night:
                try:
                    wait_for(Path("live/.training/run/checkpoint.npz").exists, 200)
                finally:
                    night.kill()
            assert health() == {"status": "ok", "version": first}

            second = publish(2)
            wait_for(lambda: (200, second) in seen)
            assert not list(Path("live").rglob("checkpoint.npz"))
            Path("live/versions/2/serving/arrays.npz").write_bytes(b"half")
            wait_for(lambda: health() == {"status": "stale", "version": second})
            gbsr("rollback", "--run_dir=live")
            wait_for(lambda: health() == {"status": "ok", "version": first})
        finally:
            is_over.set()
        asking.result()
    assert seen == {(200, first, "new2"), (200, second)}


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_commands_of_the_serving_page_run(gbsr):
    shutil.copytree(ROOT / "docs" / "example", ".", dirs_exist_ok=True)
    train, serve, *rest = "".join(blocks("docs/serving.md", "sh")).splitlines()
    (cron,) = blocks("docs/serving.md", "crontab")
    gbsr(*shlex.split(train)[1:], "--epochs=0")  # The second night trains in full.

    # The next night, as cron's shell runs it, with this machine's folders for the page's.
    Path("bin").mkdir()
    Path("bin/gbsr").write_text(f'#!/bin/sh\nexec {shlex.join(RUN_PY)} "$@"\n')
    Path("bin/gbsr").chmod(0o755)
    Path("clicks.csv").write_text("\n".join(Path("clicks.csv").read_text().splitlines()[:-50]))
    line = cron.split(maxsplit=5)[5].replace("/srv/shop", ".").replace(".venv/", "")
    assert subprocess.run(line, shell=True).returncode == 0, Path("night.log").read_text()
    assert gbsr_tf.Run("live").path.name == "2"

    Path("sold_out.txt").write_text("i0\n")
    with server(*shlex.split(serve)[2:], "--port=0") as port:
        for line in rest:
            program, *arguments = shlex.split(line.replace(":8000", f":{port}"))
            if program == "curl":
                out = subprocess.check_output([program, "--noproxy", "*", *arguments], text=True)
                assert '"score"' in out
            else:
                assert len(gbsr(*arguments).out.splitlines()) > (arguments[0] != "rollback")
    assert gbsr_tf.Run("live").path.name == "1"
