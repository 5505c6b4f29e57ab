"""One run, from its dataset to its saved recommender and `metrics.json`."""

import dataclasses
import logging
import pkgutil
import time
from pathlib import Path
from typing import Any

import numpy as np

from gbsr_tf.backbones.popularity import popularity
from gbsr_tf.catalog import BACKBONES
from gbsr_tf.config import Config
from gbsr_tf.data.dataset import Dataset, Matrix, entry_rows
from gbsr_tf.data.report import data_report
from gbsr_tf.data.stages import MIN_VALIDATION_PAIRS, Stage, Stages, plan_stages
from gbsr_tf.evaluation import SELECTION_METRIC, STANDARD_CUTOFFS, evaluate
from gbsr_tf.presets import differences_from_paper
from gbsr_tf.ranking import Vectors
from gbsr_tf.runs import Checkpoint, RunFolder, default_run_dir
from gbsr_tf.runtime import prepare_tensorflow
from gbsr_tf.scoring import Scorer
from gbsr_tf.serving import Serving
from gbsr_tf.training import provenance
from gbsr_tf.training.links import prepare_links
from gbsr_tf.training.stopping import StoppingRule, best_epoch

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class _Trained:
    """What a backbone leaves: vectors for two stages, values per link, and facts to record."""

    test_vectors: Vectors
    serving_vectors: Vectors
    confidence: np.ndarray
    weights: np.ndarray
    facts: dict[str, Any]


def run(config: Config, dataset: Dataset) -> tuple[RunFolder, dict[str, Any]]:
    """Starts, resumes or just looks up the run. Returns its folder and its metrics."""
    start, cpu_start, data_hash = time.perf_counter(), time.process_time(), dataset.digest()
    path = config.run_dir or default_run_dir(config, dataset.name, data_hash)
    folder = RunFolder(Path(path).expanduser())
    log.info("\n".join(data_report(dataset)))
    log.info("Differs from the paper in: %s", " ".join(differences_from_paper(config)) or "nothing")
    stages = plan_stages(dataset, config.select_on, config.split_seed)
    baseline = evaluate(popularity(stages.training.graph), stages.training)
    rule = StoppingRule(config, baseline.get(SELECTION_METRIC))
    cutoffs = {*STANDARD_CUTOFFS, *config.top_k}

    with folder.claimed(config, data_hash):
        log.info("Run folder: %s", folder.path)
        earlier = folder.load_metrics()
        if earlier and _still_answers(earlier, rule, cutoffs):
            log.info("This run has already finished.")
            folder.mark_newest()
            return folder, earlier

        checkpoint = folder.load_checkpoint()
        resumed = list(checkpoint.history)
        links = prepare_links(config, dataset.social, stages.training.graph)
        if BACKBONES[config.backbone].is_trained:
            trained = _train(config, stages, links.matrix, rule, folder, checkpoint)
        else:
            trained = _solve(config, stages, links.matrix)
        Serving(
            dataset.user_ids,
            dataset.item_ids,
            trained.serving_vectors.padded(dataset.train.shape),
            stages.serving.known,
            np.stack([entry_rows(links.matrix), links.matrix.indices]),
            trained.confidence,
            trained.weights,
        ).save(folder.serving)
        metrics = {
            **provenance.describe(config),
            "data_hash": data_hash,
            "test": evaluate(trained.test_vectors, stages.test, cutoffs),
            "popularity": evaluate(popularity(stages.test.graph), stages.test, cutoffs),
            "links": links.facts(trained.confidence),
            "seconds": time.perf_counter() - start + sum(r["seconds"] for r in resumed),
            "cpu_seconds": time.process_time() - cpu_start + sum(r["cpu_seconds"] for r in resumed),
            **trained.facts,
        }
        folder.save_metrics(metrics)
    return folder, metrics


def _still_answers(metrics: dict[str, Any], rule: StoppingRule, cutoffs: set[int]) -> bool:
    """Whether a stored result is also the result under today's limits and cutoffs."""
    is_over = not metrics["history"] or rule.reason(metrics["history"]) is not None
    return is_over and (not metrics["test"] or all(f"ndcg@{k}" in metrics["test"] for k in cutoffs))


def _solve(config: Config, stages: Stages, links: Matrix) -> _Trained:
    solve = pkgutil.resolve_name(BACKBONES[config.backbone].target)
    vectors = solve(stages.test.graph), solve(stages.serving.graph)
    facts = {"best_epoch": 0, "stopped": "closed_form", "history": []}
    return _Trained(*vectors, links.data, links.data, facts)


def _train(
    config: Config,
    stages: Stages,
    links: Matrix,
    rule: StoppingRule,
    folder: RunFolder,
    checkpoint: Checkpoint,
) -> _Trained:
    if rule.popularity_score is None:
        log.info(
            f"Under {MIN_VALIDATION_PAIRS} validation pairs are too few to choose an epoch on: "
            f"training on all pairs for {rule.least_steps:,.0f} steps."
        )
    elif config.select_on == "validation":
        log.info(f"Choosing the epoch on {stages.training.targets.nnz:,} validation pairs.")
    else:
        log.info("Choosing the epoch on the test set, which flatters the result.")

    # Importing TensorFlow takes seconds, which mistakes and finished runs should not wait for.
    prepare_tensorflow()
    from gbsr_tf.graph import Graph
    from gbsr_tf.model import GBSR
    from gbsr_tf.training.fitting import fit

    model = GBSR(config, *stages.training.graph.shape)
    graph = Graph(stages.training.graph, links)
    if rule.reason(checkpoint.history) is None:
        fit(model, graph, stages.training, rule, folder, checkpoint)
    model.set_weights(checkpoint.best_weights)

    def scorer(stage: Stage) -> Scorer:
        return Scorer(config, model.final_vectors(Graph(stage.graph, links)), stage)

    blend, validation = scorer(stages.training).choose_blend()
    test_vectors = serving_vectors = scorer(stages.test).vectors(blend)
    if stages.serving is not stages.test:
        serving_vectors = scorer(stages.serving).vectors(blend)
    facts = {
        "validation": validation,
        "blend": blend._asdict(),
        "kernels": model.kernels.NAME,
        "best_epoch": best_epoch(checkpoint.history),
        "stopped": rule.reason(checkpoint.history),
        "history": checkpoint.history,
    }
    return _Trained(test_vectors, serving_vectors, *model.link_weights(graph), facts)
