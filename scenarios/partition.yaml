# The network splits in two, θ changes meanwhile, and then the network heals.
name: partition
seed: 1
steps: 1200
runs: 20
network: {kind: grid, rows: 3, columns: 4}
signals:
  kind: gaussian
  theta: [1, -1]
  observes: [[0], [0], [1], [1]]    # the two left columns see θ₀, and the two right ones θ₁
  noise: {kind: gaussian, std: 0.1}
  jumps:
    - {step: 500, theta: [2, 0]}    # each side can follow only its half of this
algorithms:
  - {kind: diffusion-nlms, mu: 0.3}
  - {kind: consensus-lms, mu: 0.05}
faults:
  - kind: partition
    groups:
      west: [0, 1, 4, 5, 8, 9]
      east: [2, 3, 6, 7, 10, 11]
    start: 400
    stop: 700
tolerance: 0.01                     # the result gives the steps to reach it, and to regain it after step 700
