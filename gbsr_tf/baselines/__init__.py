"""Systems with a training of their own."""
