# Möller's rule on a given matrix, with ‖w‖ against the bounds that its convergence theorems give.
name: moller-matrix
steps: 200
network: {kind: path, sensors: 1}
signals:
  kind: matrix
  matrix:
    - [4, 1, 0]
    - [1, 3, 1]
    - [0, 1, 1]
algorithms:
  - {kind: moller, eta: 0.05, initial: [0.3, 0.2, 0.4]}
