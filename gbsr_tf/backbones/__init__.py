"""Recommenders, one to a file. `gbsr_tf.catalog` names them."""
