# Adaptive control: each sensor steers its own plant with its current estimate.
name: closed-loop
seed: 1
steps: 1500
runs: 10
network: {kind: ring, sensors: 6}
signals:
  kind: arx                           # y ← 0.9 y₁ − 0.3 y₂ + 1.0 u₁ + 0.4 u₂ + noise
  theta: [0.9, -0.3, 1.0, 0.4]
  output_lags: 2
  control: {reference: 1, period: 40} # follow a square wave between 1 and −1
  input_std: 0.3                      # noise on the input, without which the feedback would hide part of θ
  noise: {kind: gaussian, std: 0.1}
algorithms:                           # each drives its own copy of the plant, with the same noise
  - {kind: distributed-sg, forgetting: 0.8, initial: [0, 0, 0.5, 0]}
  - {kind: diffusion-ls, ridge: 0.01, initial: [0, 0, 0.5, 0]}
