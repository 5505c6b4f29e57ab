"""A network with one hidden layer that tells observed links from random pairs."""

from typing import NamedTuple

import numpy as np

HIDDEN_UNITS = 32
HALF_BATCH = 256
EPOCHS = 30
MIN_STEPS, MAX_STEPS = 100, 800
LEARNING_RATE = 0.03
# The L2 penalty is this over the number of examples, so it holds back small graphs the most.
PRIOR_PRECISION = 10.0


class Network(NamedTuple):
    """The weights, or their gradients."""

    kernel: np.ndarray  # [features, hidden]
    bias: np.ndarray  # [hidden]
    output_kernel: np.ndarray  # [hidden]
    output_bias: np.ndarray  # [1]

    def hidden(self, features: np.ndarray) -> np.ndarray:
        """Maps [pairs, features] to [pairs, hidden]."""
        return np.maximum(features @ self.kernel + self.bias, 0)

    def log_odds(self, features: np.ndarray) -> np.ndarray:
        """Maps [pairs, features] to z [pairs]."""
        return self.hidden(features) @ self.output_kernel + self.output_bias


def fit(observed: np.ndarray, random: np.ndarray, rng: np.random.Generator) -> Network:
    """Fits with Adam to two float32 samples, each [its pairs, features].

    Every batch is half of each, so z estimates the log of the ratio of their densities whatever
    their sizes.
    """
    width, examples = observed.shape[1], min(len(observed), len(random))
    centre = observed.mean(0)
    scale = np.maximum(observed.std(0), random.std(0)) + 1e-2
    sides = [(side - centre) / scale for side in (observed, random)]
    network = Network(
        rng.standard_normal((width, HIDDEN_UNITS), np.float32) / width**0.5,
        np.zeros(HIDDEN_UNITS, np.float32),
        rng.standard_normal(HIDDEN_UNITS, np.float32) / HIDDEN_UNITS,
        np.zeros(1, np.float32),
    )
    means, squares = ([np.zeros_like(weight) for weight in network] for _ in range(2))
    labels = np.repeat(np.array([1, 0], np.float32), HALF_BATCH)
    steps = min(max(EPOCHS * examples // HALF_BATCH, MIN_STEPS), MAX_STEPS)
    for step in range(1, steps + 1):
        halves = [side.take(rng.integers(len(side), size=HALF_BATCH), 0) for side in sides]
        batch = np.concatenate(halves)
        gradients = loss_gradients(network, batch, labels, PRIOR_PRECISION / examples)
        rate = LEARNING_RATE * (1 - step / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for weight, gradient, mean, square in zip(network, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            weight -= rate * mean / (np.sqrt(square) + 1e-8)
    # Standardising is folded into the first layer, so that callers pass features as they are.
    kernel = network.kernel / scale[:, None]
    return network._replace(kernel=kernel, bias=network.bias - centre @ kernel)


def loss_gradients(
    network: Network, features: np.ndarray, labels: np.ndarray, penalty: float
) -> Network:
    """Returns the gradients of mean cross-entropy + penalty / 2 × the kernels' sum of squares."""
    hidden = network.hidden(features)
    log_odds = hidden @ network.output_kernel + network.output_bias
    error = (sigmoid(log_odds) - labels) / len(labels)
    hidden_error = np.outer(error, network.output_kernel) * (hidden > 0)
    return Network(
        features.T @ hidden_error + penalty * network.kernel,
        hidden_error.sum(0),
        error @ hidden + penalty * network.output_kernel,
        error.sum(keepdims=True),
    )


def sigmoid(values: np.ndarray) -> np.ndarray:
    """Returns 1 / (1 + e^-values), without overflow."""
    return np.exp(-np.logaddexp(0, -values))
