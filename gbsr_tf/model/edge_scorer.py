"""The paper's preference-guided denoising (§3.2): an MLP scores each link, and a gate follows."""

import keras
import tensorflow as tf

from gbsr_tf.ops import Kernels, SparseMatrix
from gbsr_tf.settings.config import Config


class EdgeScorer(keras.layers.Layer):
    """Per-link tensors have the shape [links] and the order of the links' entries."""

    def __init__(self, config: Config, kernels: Kernels) -> None:
        super().__init__(name="gate")
        self.config, self.kernels = config, kernels
        dim, glorot = config.dim, keras.initializers.GlorotUniform
        self.hidden_kernel = self.add_weight((2 * dim, dim), glorot(config.seed + 1))
        self.hidden_bias = self.add_weight((dim,), "zeros")
        self.output_kernel = self.add_weight((dim, 1), glorot(config.seed + 2))
        self.output_bias = self.add_weight((1,), "zeros")
        self.trainable = config.train_scorer
        self.built = True

    def logits(self, embeddings: tf.Tensor, links: SparseMatrix) -> tf.Tensor:
        """w_ab = MLP([e⁰_a; e⁰_b]) (Eq. 7)."""
        users, _ = tf.split(embeddings, [links.shape[0], -1])  # A slice has a slower gradient.
        # W[e_a; e_b] = W′e_a + W″e_b, so the hidden layer multiplies once per user, not per link.
        follower_kernel, friend_kernel = tf.split(self.hidden_kernel, 2)
        followers = tf.nn.bias_add(users @ follower_kernel, self.hidden_bias)
        friends = users @ friend_kernel
        scores = self.kernels.edge_mlp(links, followers, friends, self.output_kernel[:, 0])
        return scores + self.output_bias[0]

    def sample(self, embeddings: tf.Tensor, links: SparseMatrix, step: tf.Tensor) -> tf.Tensor:
        """ρ_ab = sigmoid((w_ab + log δ − log(1 − δ)) / t) + ε (Eq. 6, 8)."""
        delta = self.noise(links, step)
        logits = self.logits(embeddings, links) + tf.math.log(delta / (1 - delta))
        gates = tf.sigmoid(logits / self.config.temperature) + self.config.epsilon
        return gates if self.trainable else tf.stop_gradient(gates)

    def noise(self, links: SparseMatrix, step: tf.Tensor) -> tf.Tensor:
        """δ ~ U(0, 1), keyed on the step so that a resumed run draws the same."""
        seed = tf.stack([self.config.seed, tf.cast(step, tf.int32)])
        return tf.random.stateless_uniform(links.indices.shape, seed)

    def weigh(self, embeddings: tf.Tensor, links: SparseMatrix) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns (confidence, weight) for scoring, which draws no noise."""
        confidence = tf.sigmoid(self.logits(embeddings, links))
        return confidence, confidence + self.config.epsilon
