"""The paper: `gbsr.GBSR`, its edge scorer, losses, graph and backbones."""

from gbsr_tf.common.runtime import prepare_tensorflow

prepare_tensorflow()  # Before any module here imports it.
