#!/usr/bin/env python3
"""Trains mlp:128,64 with Adam, each epoch one compiled call, and prints the seconds for an epoch."""

import itertools
import statistics
import sys
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

BATCH, EPOCHS, RATE = 64, 7, 1e-3


def find_loss(layers: Any, x: Any, y: Any) -> Any:
    for weights, bias in layers[:-1]:
        x = jax.nn.relu(x @ weights + bias)
    logits = x @ layers[-1][0] + layers[-1][1]
    return -(jax.nn.log_softmax(logits) * jax.nn.one_hot(y, 10)).sum(1).mean()


def run_epoch(state: Any, images: Any, labels: Any, batches: Any) -> Any:
    def step(state: Any, rows: Any) -> tuple[Any, Any]:
        layers, means, squares, count = state
        loss, gradients = jax.value_and_grad(find_loss)(layers, images[rows] / 255.0, labels[rows])
        count += 1
        means = jax.tree.map(lambda mean, g: 0.9 * mean + 0.1 * g, means, gradients)
        squares = jax.tree.map(lambda square, g: 0.999 * square + 0.001 * g * g, squares, gradients)
        rate = RATE * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
        layers = jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v) + 1e-8), layers, means, squares)
        return (layers, means, squares, count), loss

    return jax.lax.scan(step, state, batches)


def main() -> None:
    images, labels = (jnp.asarray(np.load(path)) for path in sys.argv[1:3])
    images = images.reshape(len(labels), -1)
    random = np.random.default_rng(0)
    layers = [
        (jnp.asarray(random.uniform(-1, 1, (a, b)) / a**0.5), jnp.zeros(b))
        for a, b in itertools.pairwise([784, 128, 64, 10])
    ]
    state = (layers, *(jax.tree.map(jnp.zeros_like, layers) for _ in range(2)), jnp.zeros(()))
    epoch = jax.jit(run_epoch, donate_argnums=0)
    seconds = []
    for _ in range(EPOCHS):
        start = time.perf_counter()
        batches = random.permutation(len(labels))[: len(labels) // BATCH * BATCH].reshape(-1, BATCH)
        state, losses = jax.block_until_ready(epoch(state, images, labels, batches))
        seconds.append(time.perf_counter() - start)
    if not losses.mean() < 0.5:
        sys.exit("the model did not learn")
    print(statistics.median(seconds[1:]))


if __name__ == "__main__":
    main()
