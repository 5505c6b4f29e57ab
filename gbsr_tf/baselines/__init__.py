"""Systems with a training of their own."""

from gbsr_tf.common.runtime import prepare_tensorflow

prepare_tensorflow()  # Before any module here imports it.
