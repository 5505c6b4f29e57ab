"""Ways to weigh social links. `gbsr_tf.catalog` names them."""
