"""The settings and graph of a model that is built from Python, outside a run."""

import dataclasses
import logging
import pkgutil
from typing import Any

import numpy as np

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import Matrix
from gbsr_tf.data.dataset import Dataset
from gbsr_tf.data.stages import Stage, plan_stages
from gbsr_tf.model.graph import Graph
from gbsr_tf.settings.catalog import BACKBONES, DENOISERS
from gbsr_tf.settings.config import IN_MEMORY, Config, Method
from gbsr_tf.settings.presets import resolve
from gbsr_tf.settings.score import ScoreOptions

_OF_THE_MODEL = {"preset", "seed", "kernels", *(f.name for f in dataclasses.fields(Method))} - {
    field.name for field in dataclasses.fields(ScoreOptions)
}

log = logging.getLogger(__name__)


def model_config(
    kind: type, data: Dataset | Graph, base: Config | None, settings: dict[str, Any]
) -> Config:
    """Returns `base`, or else the paper's settings for this data, changed by `settings`."""
    if not isinstance(data, Dataset | Graph):
        raise UserError(f"Give the data that `gbsr_tf.load` returns, not a {type(data).__name__}.")
    if base is not None:
        config = dataclasses.replace(base, **settings)
    elif isinstance(data, Dataset) and data.benchmark:
        config = resolve(**{"dataset": data.benchmark} | settings)
    else:
        own = {"interactions": IN_MEMORY, "social": IN_MEMORY, "preset": "paper"}
        config = resolve(**own | settings)
    if idle := sorted(settings.keys() - _OF_THE_MODEL):
        log.warning(f"{', '.join(idle)}: no effect on the model. See `fit` and `gbsr_tf.train`.")
    if not BACKBONES[config.backbone].is_trained:
        raise UserError(f"{config.backbone} has no weights to fit. Use `gbsr_tf.train`.")
    needed = DENOISERS[config.denoiser].model
    if not issubclass(kind, pkgutil.resolve_name(needed)):
        raise UserError(f"{config.denoiser} has a step of its own. Its class is {needed}.")
    return config


def scored_stage(data: Dataset) -> Stage:
    """Returns all of the training pairs as the graph, and the test pairs as the targets."""
    return plan_stages(data, "validation", 0).test


def graph_of(data: Dataset, config: Config) -> Graph:
    """Returns the graph of all training pairs."""
    stage = scored_stage(data)
    return Graph(stage.graph, links_of(data, stage, config))


def links_of(data: Dataset, stage: Stage, config: Config) -> Matrix:
    """Returns the links that `stage` knows, weighed if the denoiser does so before training."""
    users = stage.graph.shape[0]
    if not BACKBONES[config.backbone].reads_links:
        return Matrix((users, users), dtype=np.float32)
    links = data.links_before(stage.cut)[:users, :users].copy()
    if (weigher := DENOISERS[config.denoiser].weigher) and links.nnz:
        links.data = pkgutil.resolve_name(weigher)(config, stage.graph, links).weights.copy()
        links.eliminate_zeros()
    return links
