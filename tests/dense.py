"""The objective in dense float64 NumPy, written from the paper's equations."""

import math

import numpy as np


def unit(x):
    return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)


def rbf(x, sigma2):
    x = unit(x)
    return np.exp(-((x[:, None] - x[None]) ** 2).sum(-1) / (2 * sigma2))


def hsic(x, y, sigma2, m=None):
    n = len(x)
    if n < 2:
        return 0.0
    kx, ky = rbf(x, sigma2), rbf(y, sigma2)
    if m is None:
        centring = np.eye(n) - 1 / n
        return np.trace(kx @ centring @ ky @ centring) / (n - 1) ** 2
    total = np.trace(kx @ ky) / m**2 + kx.mean() * ky.mean() - 2 * (kx @ ky).mean() / m
    return total * (m / (m - 1)) ** 2


def propagate(config, e0, interactions, social, gates):
    items = interactions.shape[1]
    full = np.block([[social, interactions], [interactions.T, np.zeros((items, items))]])
    scale = np.maximum(full.sum(1), 1) ** -0.5
    full = scale[:, None] * full * scale
    full[np.nonzero(social)] *= gates
    layers = [np.linalg.matrix_power(full, power) @ e0 for power in range(config.layers + 1)]
    return np.mean(layers, axis=0) if config.readout == "mean" else sum(layers[1:])


def logits(weights, social):
    e0, hidden_kernel, hidden_bias, output_kernel, output_bias = weights
    a, b = np.nonzero(social)
    hidden = np.maximum(np.hstack([e0[a], e0[b]]) @ hidden_kernel + hidden_bias, 0)
    return (hidden @ output_kernel + output_bias)[:, 0]


def softmax_loss(users, items, config):
    blocks = math.ceil(len(users) / config.softmax_block)
    terms = []
    for members in np.resize(np.arange(len(users)), (blocks, math.ceil(len(users) / blocks))):
        odds = np.exp(unit(users[members]) @ unit(items[members]).T / config.softmax_temperature)
        terms.append(-np.log(odds.diagonal() / odds.sum(axis=1)))
    return np.mean(terms)


def loss(config, weights, interactions, social, delta, batch):
    e0, m = weights[0], batch.shape[1]
    a, i, j = batch[0], batch[1] + len(social), batch[2] + len(social)
    noisy = logits(weights, social) + np.log(delta) - np.log(1 - delta)
    gates = 1 / (1 + np.exp(-noisy / config.temperature)) + config.epsilon
    denoised = propagate(config, e0, interactions, social, gates)
    original = propagate(config, e0, interactions, social, 1)
    if config.loss == "bpr":
        total = np.mean(np.log1p(np.exp(-(denoised[a] * (denoised[i] - denoised[j])).sum(1))))
    else:
        total = softmax_loss(denoised[a], denoised[i], config)
    used = (a, i, j) if config.loss == "bpr" else (a, i)
    total += config.l2 * sum((e0[nodes] ** 2).sum() for nodes in used) / (2 * m)
    released = config.hsic == "released"
    for nodes in map(np.unique, (a, i) if released else (a,)):
        scale = m if released else None
        total += config.beta * hsic(original[nodes], denoised[nodes], config.sigma2, scale)
    return total


def finite_differences(function, arrays, step=1e-6):
    gradients = [np.zeros_like(array) for array in arrays]
    for array, gradient in zip(arrays, gradients, strict=True):
        for index in np.ndindex(array.shape):
            centre = array[index]
            array[index] = centre + step
            above = function(arrays)
            array[index] = centre - step
            gradient[index] = (above - function(arrays)) / (2 * step)
            array[index] = centre
    return gradients
