# The work that baselines/ also does.
name: bench
seed: 1
steps: 1000
runs: 1
network: {kind: file, path: ../tests/cases/graph28.csv}
signals:
  kind: gaussian
  theta: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
  noise: {kind: gaussian, std: 1.2}
algorithms:
  - {kind: distributed-sg, mu: 0.25, nu: 0.7, diffusion_rounds: 4}
