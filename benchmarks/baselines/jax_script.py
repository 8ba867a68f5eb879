"""What a researcher who knows JAX writes: one compiled scan over the steps, vectorised over sensors and runs.

    python jax_script.py STEPS RUNS [EDGES.csv]

It computes in float64, but draws in float32, which is faster. Compiling is timed apart from the steps.
"""

import json
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
from workload import MU, NOISE_STD, NU, ROUNDS, THETA, metropolis

jax.config.update("jax_enable_x64", True)
steps, runs = map(int, sys.argv[1:3])
weights = metropolis(*sys.argv[3:])
n, m, theta = weights.shape[0], len(THETA), THETA[:, None]


def mix(values: jax.Array) -> jax.Array:
    """A small network is a dense matrix. A large one must be regular, and is one gather for each neighbour."""
    flat = values.reshape(n, -1)
    if n < 200:
        return (jnp.asarray(weights.toarray()) @ flat).reshape(values.shape)
    columns = zip(weights.data.reshape(n, -1).T, weights.indices.reshape(n, -1).T, strict=True)
    return sum(jnp.asarray(weight)[:, None] * flat[sender] for weight, sender in columns).reshape(values.shape)


def laplacian(values: jax.Array) -> jax.Array:
    return values - mix(values)


def step(state: tuple[jax.Array, jax.Array], key: jax.Array) -> tuple[tuple[jax.Array, jax.Array], jax.Array]:
    estimate, r = state
    normals = jax.random.normal(key, (n, m + 1, runs), jnp.float32).astype(jnp.float64)
    phi, noise = normals[:, :m], normals[:, m]
    y = (theta * phi).sum(axis=1) + NOISE_STD * noise
    energy = (phi * phi).sum(axis=1)
    r += energy
    x = energy / r
    for _ in range(ROUNDS):
        x = mix(x)
    gain = MU * (y - (phi * estimate).sum(axis=1)) / r
    estimate = estimate + phi * gain[:, None] - MU * NU * laplacian(x[:, None] * laplacian(estimate))
    return (estimate, r), ((estimate - theta) ** 2).sum(axis=1).mean(axis=1)


def study(key: jax.Array) -> jax.Array:
    _, mse = jax.lax.scan(step, (jnp.zeros((n, m, runs)), jnp.ones((n, runs))), jax.random.split(key, steps))
    return mse


seed = jax.random.key(0)
began = time.perf_counter()
compiled = jax.jit(study).lower(seed).compile()
start = time.perf_counter()
mse = np.asarray(compiled(seed))
print(json.dumps({"seconds": time.perf_counter() - start, "compile_seconds": start - began, "mse": mse[-1].mean()}))
