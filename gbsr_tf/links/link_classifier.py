"""Tells a graph's own links from each kind of planted one."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

HIDDEN_UNITS = 32
BATCH = 512
L2 = 0.1
# Learning rates, and the share of the steps taken at each. The slow ones steady the result.
SCHEDULE = ((0.01, 0.75), (0.001, 0.25))
MAX_EPOCHS = 30


class LinkClassifier:
    """A network with one hidden layer.

    Attributes:
        kinds: The labels above 0 that it met. A kind may have found no room in a crowded graph.
    """

    def __init__(
        self, features: np.ndarray, labels: np.ndarray, steps: int, rng: np.random.Generator
    ) -> None:
        """`features` is [links, features]. `labels` [links] are 0 for the graph's own links."""
        met, counts = np.unique(labels, return_counts=True)
        self.kinds, self._counts = met[1:].tolist(), counts.astype(np.float32)
        if self.kinds:
            self._centre, self._scale = features.mean(0), features.std(0) + 1e-2
            self._model = _fit((features - self._centre) / self._scale, labels, steps, rng)

    def ratios(self, features: np.ndarray) -> np.ndarray:
        """Returns [links, kinds]: how much commoner such links are in a kind than in the graph."""
        if not self.kinds:
            return features[:, :0]
        chances = self._model.predict_proba((features - self._centre) / self._scale)
        # In float32 a chance below this is rounding.
        densities = np.maximum(chances, 1e-7) / self._counts
        return densities[:, 1:] / densities[:, :1]


def _fit(
    features: np.ndarray, labels: np.ndarray, steps: int, rng: np.random.Generator
) -> MLPClassifier:
    batch = min(BATCH, len(labels) // 4 + 1)
    epochs = min(steps * batch / len(labels), MAX_EPOCHS)
    model = MLPClassifier(
        [HIDDEN_UNITS],
        alpha=L2,
        batch_size=batch,
        n_iter_no_change=np.inf,
        warm_start=True,
        random_state=rng.integers(2**31),
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        # `fit` turns Ctrl-C into this warning, and would leave a half-trained model in use.
        warnings.filterwarnings("error", "Training interrupted")
        for rate, share in SCHEDULE:
            model.set_params(learning_rate_init=rate, max_iter=max(round(share * epochs), 1))
            try:
                model.fit(features, labels)
            except UserWarning as warning:
                raise (warning.__context__ or warning) from None
    return model
