"""What Keras asks of a model that is tied to a graph. None of the method is here."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import Matrix, resized
from gbsr_tf.data.dataset import Dataset
from gbsr_tf.data.sampling import TripleSampler
from gbsr_tf.data.stages import Stage
from gbsr_tf.model.batch import PAIRS, TRIPLES, Batch, checked_nodes
from gbsr_tf.model.graph import Graph
from gbsr_tf.model.setup import graph_of, links_of, model_config, scored_stage
from gbsr_tf.ops import choose_kernels
from gbsr_tf.ops.optimizer import FusedAdam
from gbsr_tf.ops.tf_context import repeatable_graphs
from gbsr_tf.ranking.assembly import plain_ranker
from gbsr_tf.ranking.evaluation import STANDARD_CUTOFFS, Metrics, evaluate
from gbsr_tf.settings.catalog import LOSSES
from gbsr_tf.settings.config import Config

Terms = dict[str, tf.Tensor]
PREDICTED_AT_ONCE = 2**17  # Each batch costs a propagation, so Keras's 32 would be slow.

log = logging.getLogger(__name__)


class TermMeans:
    """A running mean for each term that the objective names. Keras does not save these."""

    def __init__(self) -> None:
        self.by_name: dict[str, keras.metrics.Mean] = {}

    def update(self, terms: Terms, weight: tf.Tensor | None = None) -> Terms:
        with tf.init_scope():
            self.by_name |= {n: keras.metrics.Mean(n) for n in terms if n not in self.by_name}
        return {n: self.by_name[n](term, sample_weight=weight) for n, term in terms.items()}


class GraphModel(keras.Model):
    """The base of `GBSR`, which adds the weights, `batch_of`, `objective` and `final_vectors`."""

    def __init__(self, data: Dataset | Graph, config: Config | None, **settings: Any) -> None:
        super().__init__(name=settings.pop("name", "gbsr"))
        self.config = model_config(type(self), data, config, settings)
        self.kernels = choose_kernels(self.config.kernels)
        self.training_graph = data if isinstance(data, Graph) else graph_of(data, self.config)
        self.users, self.items = self.training_graph.users, self.training_graph.items
        self.means = TermMeans()
        self.supports_jit = False  # XLA has no sparse product.
        self.built = True

    def compile(self, optimizer: Any = None, *args: Any, **options: Any) -> None:
        """As in Keras, but the optimizer defaults to the paper's Adam, and the loss is our own."""
        unused = (options.get(n) for n in ("loss", "loss_weights", "metrics", "weighted_metrics"))
        if any(value is not None for value in (*args[:4], *unused)):
            raise UserError(
                "`compile` takes no loss or metrics, since triples have no labels. Override "
                "`objective` for another loss; `ranking_metrics` gives Recall and NDCG."
            )
        config = self.config
        # Gradients start near 1e-7, so Keras's default epsilon would change the run.
        optimizer = optimizer or FusedAdam(
            config.learning_rate,
            config.momentum,
            epsilon=1e-8,
            weight_decay=config.weight_decay or None,
        )
        super().compile(optimizer, *args, **options)
        self.build_layers()
        if not self.optimizer.built:
            self.optimizer.build(self.trainable_variables)

    def fit(
        self,
        x: Any = None,
        y: None = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        *args: Any,
        **options: Any,
    ) -> keras.callbacks.History:
        """As in Keras, on [n, 3] triples or batches of them. `batch_size` defaults to the setting.

        With a `Dataset` (or `Graph`) for `x`, each epoch draws new negatives, and a later `fit`
        draws on from there. With one for `validation_data`, each epoch logs `ranking_metrics`.
        """
        size = dataclasses.replace(self.config, batch_size=batch_size or self.config.batch_size)
        uses_negatives = LOSSES[self.config.loss].uses_negatives
        if isinstance(x, Dataset | Graph):
            pairs = x.matrices[1] if isinstance(x, Graph) else self._stage_of(x).graph
            batch_size = batch_size or size.batch_for(pairs.nnz)
            sampler = TripleSampler(pairs, batch_size, self.config.seed, uses_negatives)
            x, batch_size = self._stream(sampler), None
            options = {"steps_per_epoch": sampler.steps_per_epoch, "shuffle": False} | options
        elif _is_array(x):
            x, batch_size = self._checked_array(x, TRIPLES), size.batch_size
            if epochs > 1 and uses_negatives:
                log.warning("Each epoch reuses this array's negatives. `fit(data)` draws new ones.")
        if isinstance(options.get("validation_data"), Dataset):
            scorer = self._scorer(options.pop("validation_data"), options.get("validation_freq", 1))
            callbacks = [scorer, *(callbacks or [])]
        elif _is_array(options.get("validation_data")):
            options["validation_data"] = self._checked_array(options["validation_data"], TRIPLES)
        with repeatable_graphs():
            return super().fit(x, y, batch_size, epochs, verbose, callbacks, *args, **options)

    def evaluate(
        self, x: Any = None, y: None = None, batch_size: int | None = None, *args: Any, **kw: Any
    ) -> Any:
        """As in Keras: the objective's terms on triples, with gates that draw no noise."""
        if isinstance(x, Dataset):
            raise UserError("`evaluate` takes triples. `ranking_metrics(data)` scores a Dataset.")
        if _is_array(x):
            x, batch_size = self._checked_array(x, TRIPLES), batch_size or self.config.batch_size
        return super().evaluate(x, y, batch_size, *args, **kw)

    def predict(self, x: Any, batch_size: int | None = None, *args: Any, **kw: Any) -> np.ndarray:
        """As in Keras: [n] scores for [n, 2] pairs of user and item."""
        if _is_array(x):
            x, batch_size = self._checked_array(x, PAIRS), batch_size or PREDICTED_AT_ONCE
            if not len(x):
                return np.empty(0, np.float32)
        return super().predict(x, batch_size, *args, **kw)

    def ranking_metrics(self, data: Dataset, top_k: Sequence[int] = STANDARD_CUTOFFS) -> Metrics:
        """Returns Recall and NDCG on `data.test`, by the protocol of a run's test.

        Any of `data`'s training pairs that the model was built without join the graph and, in a
        split by time, so do the ids and links that came with them.
        """
        stage, trained = self._stage_of(data, may_grow=True), self.training_graph.matrices[1]
        if not stage.targets.nnz:
            raise UserError("This data has no test pairs to score on.")
        if stage.targets[: self.users, : self.items].multiply(trained).nnz:
            raise UserError(
                "The pairs to score on are in the model's graph. To validate, build the model "
                "on `gbsr_tf.hold_out(data)`."
            )
        has_later_links = data.link_times is not None and stage.graph.nnz > trained.nnz
        links = links_of(data, stage, self.config) if has_later_links else None
        vectors = self.final_vectors(self.graph_with(stage.graph, links))
        ranker = plain_ranker(vectors, stage, LOSSES[self.config.loss].is_cosine)
        cutoffs = dataclasses.replace(self.config, top_k=tuple(top_k)).top_k
        return evaluate(ranker, stage, cutoffs).means()

    def graph_with(self, pairs: Matrix, links: Matrix | None = None) -> Graph:
        """Returns the graph to score on once these are known. It may have further nodes."""
        old_links, old_pairs, _ = self.training_graph.matrices
        links = resized(old_links, (pairs.shape[0],) * 2) if links is None else links
        if not self.backbone.takes_new_pairs:
            pairs = resized(old_pairs, pairs.shape)
        is_same = pairs.shape == old_pairs.shape and not (pairs != old_pairs).nnz
        return (
            self.training_graph if is_same and not (links != old_links).nnz else Graph(pairs, links)
        )

    def test_step(self, triples: tf.Tensor) -> Terms:
        batch = self.batch_of(triples)
        return self.means.update(self._terms_without_noise(batch), tf.size(batch.ranked[0]))

    def with_total(self, terms: Terms) -> Terms:
        """Adds `added`, for any regularizers and `add_loss`, and the sum of it all, `loss`."""
        if added := self.losses:
            terms = terms | {"added": sum(tf.reduce_sum(each) for each in added)}
        return {"loss": sum(terms.values())} | terms

    def descend(self, gradients: Sequence[Any]) -> None:
        """Gradients are made dense, since Keras's optimizers do not sum a row's repeats."""
        dense = [None if each is None else tf.convert_to_tensor(each) for each in gradients]
        self.optimizer.apply(dense, self.trainable_variables)

    def nodes_of(self, ids: tf.Tensor, columns: Sequence[str]) -> list[tf.Tensor]:
        return checked_nodes(ids, columns, self.users, self.items)

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        """Leaves out the tracker that `compile` adds, which nothing here updates."""
        return list(self.means.by_name.values())

    def get_config(self) -> dict[str, Any]:
        """The graph is here, not among the assets, since the weights' shapes can depend on it."""
        settings, graph = dataclasses.asdict(self.config), self.training_graph.as_text()
        return {"name": self.name, "settings": settings, "graph": graph}

    @classmethod
    def from_config(cls, saved: dict[str, Any]) -> Self:
        rest = dict(saved)
        graph, config = Graph.from_text(rest.pop("graph")), Config(**rest.pop("settings"))
        model = cls(graph, config=config, **rest)
        model.build_layers()
        return model

    def compile_from_config(self, saved: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(saved))

    def build_layers(self) -> None:
        """Stock layers make their weights when first called, and those must exist by now."""
        if not all(layer.built for layer in self._flatten_layers()):
            self._terms_without_noise(self.batch_of(tf.zeros([1, 3], tf.int32)))

    def _terms_without_noise(self, batch: Batch) -> Terms:
        return self.with_total(self.objective(batch, self(batch, training=False)))

    def _checked_array(self, ids: Any, columns: Sequence[str]) -> np.ndarray:
        """Finds a mistake before any step, and not in the batch that holds it."""
        ids = np.asarray(ids)
        if ids.dtype.kind not in "iu":
            raise UserError(
                f"Give ({', '.join(columns)}) as integers, not {ids.dtype}: each id's place in "
                "the data's `user_ids` or `item_ids`."
            )
        self.nodes_of(tf.constant(ids), columns)
        return ids

    def _stage_of(self, data: Dataset, may_grow: bool = False) -> Stage:
        """With `may_grow`, `data` may go on past the training period that the model has."""
        stage = scored_stage(data)
        shapes = [
            stage.graph.shape,
            *([data.cuts.training_shape] if may_grow and data.cuts else []),
        ]
        if (self.users, self.items) not in shapes:
            raise UserError(
                f"The model has {self.users:,} users and {self.items:,} items, so this is not "
                "the data that it was built on."
            )
        return stage

    def _stream(self, sampler: TripleSampler) -> tf.data.Dataset:
        """One endless stream: Keras opens spare iterators on a dataset that ends each epoch."""

        def batches() -> Any:  # Runs at the first step, so after any callback has restored state.
            done = -(-int(self.optimizer.iterations.numpy()) // sampler.steps_per_epoch)
            return sampler.batches(done + 1)

        # The autotuner's thread sleeps ever longer, and at its end `fit` would wait for it.
        options, spec = tf.data.Options(), tf.TensorSpec([None, 3], tf.int32)
        options.autotune.enabled = False
        return tf.data.Dataset.from_generator(batches, output_signature=spec).with_options(options)

    def _scorer(self, data: Dataset, frequency: int | list[int]) -> keras.callbacks.Callback:
        def score(epoch: int, logs: dict[str, float]) -> None:
            if self._should_eval(epoch, frequency):
                logs |= {f"val_{name}": v for name, v in self.ranking_metrics(data).items()}

        return keras.callbacks.LambdaCallback(on_epoch_end=score)


def _is_array(x: Any) -> bool:
    return isinstance(x, list) or hasattr(x, "__array__")
