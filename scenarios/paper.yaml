# Gan and Liu's Example V.1: no sensor can find θ alone, and together all do.
name: paper
description: >-
  Example V.1 of Gan and Liu. Their graph is published only as a picture, so a small-world graph of 28 sensors
  stands in: the fastest-converging of 100 seeds. A typical one needs about twice the steps.
seed: 1
steps: 3000
runs: 20                      # the paper has 500
network: {kind: watts-strogatz, sensors: 28, degree: 6, probability: 0.3, seed: 45}
signals:
  kind: state-space           # u ← 1.2 u + ξ, so the signals grow without bound
  theta: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
  transition: 1.2
  input_std: 0.3
  observes: one-coordinate    # sensor i sees coordinate i mod 10
  noise: {kind: gaussian, std: 1.2}
algorithms:
  - {kind: distributed-sg, mu: 0.25, nu: 0.7}
  - {kind: sg, mu: 0.25}      # the same, without cooperation
