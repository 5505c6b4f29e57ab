"""One run, from its dataset to its saved recommender and `metrics.json`."""

import dataclasses
import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gbsr_tf.common.activity import doing
from gbsr_tf.common.errors import UserError
from gbsr_tf.common.runtime import prepare_tensorflow
from gbsr_tf.common.sparse import entry_rows
from gbsr_tf.data.dataset import Dataset
from gbsr_tf.data.description import data_report
from gbsr_tf.data.stages import Stage, Stages, plan_stages
from gbsr_tf.links.pollution import with_fake_links
from gbsr_tf.ranking.assembly import Blend, assemble, choose_blend, plain_ranker, with_link_terms
from gbsr_tf.ranking.evaluation import SELECTION_METRIC, STANDARD_CUTOFFS, evaluate
from gbsr_tf.ranking.popularity import popularity
from gbsr_tf.ranking.ranker import Ranker
from gbsr_tf.ranking.verdict import Verdict
from gbsr_tf.runs.folder import RUNS, RunFolder, run_name, source_digest
from gbsr_tf.runs.saved import Serving
from gbsr_tf.runs.scored_split import ScoredSplit
from gbsr_tf.settings.catalog import BACKBONES
from gbsr_tf.settings.config import Config
from gbsr_tf.settings.presets import beside_the_paper
from gbsr_tf.training import provenance, systems
from gbsr_tf.training.links import Links, StagedLinks
from gbsr_tf.training.memory import check_memory
from gbsr_tf.training.stopping import StoppingRule

log = logging.getLogger(__name__)


def run(
    config: Config, dataset: Dataset, callbacks: Sequence[Any] = ()
) -> tuple[RunFolder, dict[str, Any]]:
    """Starts, resumes or just looks up the run. Returns its folder and its metrics."""
    start, cpu_start, data_hash = time.perf_counter(), time.process_time(), dataset.digest()
    path = config.run_dir or RUNS / run_name(config, dataset.name, data_hash, source_digest())
    folder = RunFolder(Path(path).expanduser())
    log.info("\n".join(data_report(dataset)))
    log.info(beside_the_paper(config))
    with doing("Splitting"):
        dataset, fake_keys = with_fake_links(dataset, config, config.seed)
        protocol = config.select_on, config.split_seed, config.newcomer_share
        stages = plan_stages(dataset, *protocol, serves_valid=config.finish_share > 0)
        training = stages.training
        popular = plain_ranker(popularity(training.full_graph()), training)
        baseline = evaluate(popular, training).means()
    rule = StoppingRule(config, baseline.get(SELECTION_METRIC))
    cutoffs = {*STANDARD_CUTOFFS, *config.top_k}

    log.info("Run folder: %s", folder.path)
    if folder.exists():
        folder.check_identity(config, data_hash)
        if result := _stored_result(folder, rule, cutoffs):
            log.info("This run has already finished.")
            folder.mark_newest()
            return folder, result

    check_memory(config, len(dataset.user_ids), len(dataset.item_ids), training.graph.nnz)
    with folder.claimed(config, data_hash):
        earlier, checkpoint = folder.load_metrics(), folder.load_checkpoint()
        resumed = list(checkpoint.history)
        if earlier and len(resumed) < len(earlier["history"]):
            raise UserError(
                f"The run in {folder.path} has lost its checkpoint, so it cannot be continued "
                "or scored again. Its result is kept. Use a new --run_dir."
            )

        prepare_tensorflow()
        links = StagedLinks(config, dataset, fake_keys, folder)
        system = (
            systems.Trained(training, links.at(training), rule, folder, checkpoint, callbacks)
            if config.is_trained
            else systems.ClosedForm(config)
        )
        scores, serving, split = _choose_test_and_serve(
            config, system, links, dataset, stages, cutoffs
        )
        metrics = {
            **provenance.describe(config),
            "data_hash": data_hash,
            **scores,
            "validation_popularity": baseline,
            "seconds": time.perf_counter() - start + sum(r["seconds"] for r in resumed),
            "cpu_seconds": time.process_time() - cpu_start + sum(r["cpu_seconds"] for r in resumed),
            **system.facts,
        }
        if metrics["history"]:  # Only then is there a board, and TensorFlow imported.
            from gbsr_tf.training.board import write_result

            write_result(folder.tensorboard, config, metrics)
        with doing("Saving"):
            return folder, folder.save_result(metrics, serving, split)


def _stored_result(
    folder: RunFolder, rule: StoppingRule, cutoffs: set[int]
) -> dict[str, Any] | None:
    """Returns the folder's metrics if nothing is left to do. It only reads."""
    metrics = folder.load_metrics()
    if metrics is None or not _still_answers(metrics, rule, cutoffs):
        return None
    try:
        has_trained_on = len(folder.load_checkpoint().history) > len(metrics["history"])
    except UserError as damage:
        log.warning("%s", damage)
        return metrics
    return None if has_trained_on else metrics


def _still_answers(metrics: dict[str, Any], rule: StoppingRule, cutoffs: set[int]) -> bool:
    """Whether a stored result is also the result under today's limits and cutoffs."""
    is_over = not metrics["history"] or rule.reason(metrics["history"]) is not None
    return is_over and (not metrics["test"] or all(f"ndcg@{k}" in metrics["test"] for k in cutoffs))


def _choose_test_and_serve(
    config: Config,
    system: systems.Trained | systems.ClosedForm,
    staged: StagedLinks,
    dataset: Dataset,
    stages: Stages,
    cutoffs: set[int],
) -> tuple[dict[str, Any], Serving, ScoredSplit | None]:
    """Goes through the three stages, in the order of what they know."""
    training, links = stages.training, staged.at(stages.training)
    social = links.weighted(training.graph.shape[0])
    blend, validation = choose_blend(config, system.at(training, links)[0], training, social)
    if not links.social.nnz and dataset.social.nnz and BACKBONES[config.backbone].reads_links:
        blend = with_link_terms(config, blend)

    def ranker_at(stage: Stage, blend: Blend, effort: int) -> tuple[Ranker, Links]:
        links = staged.at(stage)
        vectors, gated = system.at(stage, links, effort)
        return assemble(config, blend, vectors, stage, links.weighted(stage.graph.shape[0])), gated

    ranker, links = ranker_at(stages.test, blend, 1)
    with doing("Testing"):
        verdict = Verdict.of(ranker, stages.test, dataset.links_before(stages.test.cut), cutoffs)
    if stages.serving is not stages.test:
        del ranker  # Its tables are most of the memory.
        # This stage gains far more pairs than the last, so it gets a new SVD and longer finishing.
        blend = dataclasses.replace(blend, spectral=None)
        ranker, links = ranker_at(stages.serving, blend, 2)
    ends = np.stack([entry_rows(links.social), links.social.indices])
    ids, per_link = (
        (dataset.user_ids, dataset.item_ids),
        (ends, links.found.confidence, links.found.weights),
    )
    serving = Serving(*ids, ranker, stages.serving.known, *per_link, links.is_fake)
    facts = verdict.facts() | blend.facts(training)
    split = ScoredSplit.of(dataset, stages, verdict.ours) if verdict.users else None
    return facts | {"validation": validation, "links": links.facts()}, serving, split
