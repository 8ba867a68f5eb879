name: stored
seed: 0
steps: 20
runs: 2
network: {kind: ring, weights: metropolis, sensors: 4}
signals:
  kind: target
  motion: {kind: constant-velocity, dimensions: 2, intensity: 0.01}
  prior:
    mean: [0.0, 0.0, 1.0, 1.0]
    covariance: 1.0
  measures: {kind: linear, std: 1.0}
  relays: []
algorithms:
- kind: information-consensus
  name: information-consensus
  initial: [0.0, 0.0, 1.0, 1.0]
  exchanges: 1
  novel_weight: 1.0
- kind: centralized-kalman
  name: centralized-kalman
  initial: [0.0, 0.0, 1.0, 1.0]
faults:
- {kind: packet-loss, name: packet-loss-1, start: 0, one_way: false, probability: 0.2}
on_loss: self
hold_steps: 5
diagnostics: false
clock: {window: auto}
recovery: {checkpoint_seconds: 10.0, restarts: 10, deadline_seconds: 30.0, wait_seconds: 600.0}
