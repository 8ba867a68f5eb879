# Noisy regressors bias least squares, and total least squares removes the bias.
name: total-least-squares
seed: 1
steps: 20000
runs: 4
network: {kind: ring, sensors: 8}
signals:
  kind: gaussian
  theta: [1, -0.5, 2]
  noise: {kind: gaussian, std: 0.5}
  regressor_noise: {kind: gaussian, std: 0.5}
algorithms:
  - {kind: total-least-squares, eta: 0.01, decay_steps: 500, regressor_std: 0.5, output_std: 0.5}
  - {kind: diffusion-ls}
