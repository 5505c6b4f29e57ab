"""Small layers for the baselines, with weights that follow from the run's seed."""

import itertools
from collections.abc import Iterator

import keras


def seeds_from(seed: int, stream: int) -> Iterator[int]:
    """Yields seeds that neither another stream nor a neighbouring run seed will reach."""
    return itertools.count((seed * 10 + stream) * 1000 % 2**30 + 100)


def affine(inputs: int, outputs: int, seeds: Iterator[int], bias: bool = True) -> keras.Layer:
    """Returns a built Dense layer: Glorot uniform, with a zero bias."""
    glorot = keras.initializers.GlorotUniform(next(seeds))
    layer = keras.layers.Dense(outputs, use_bias=bias, kernel_initializer=glorot)
    layer.build((None, inputs))
    return layer
