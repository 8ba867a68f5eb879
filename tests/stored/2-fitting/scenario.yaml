name: stored
seed: 0
steps: 20
runs: 1
network: {kind: ring, weights: metropolis, sensors: 4}
signals:
  kind: dataset
  path: inputs/data-1fc11a02.parquet
  regressors:
  - {column: a, lag: 0, offset: 0.0, scale: 1.0, power: 1.0}
  - {column: b, lag: 0, offset: 0.0, scale: 1.0, power: 1.0}
  output: {column: y, lag: 0, offset: 0.0, scale: 1.0, power: 1.0}
  loss: squared
  ridge: 0.0
  missing: []
  unknown_sensors: error
algorithms:
- kind: gradient-tracking
  name: gradient-tracking
  initial: [0.0, 0.0]
  mu: [0.0216, 0.0192]
- kind: admm
  name: admm
  initial: [0.0, 0.0]
  rho: [2.19, 2.46]
  relaxation: 0.5
faults:
- {kind: packet-loss, name: packet-loss-1, start: 0, one_way: false, probability: 0.2}
- kind: crash
  name: crash-1
  start: 5
  stop: 12
  sensors: ['1']
  reset: true
on_loss: self
hold_steps: 5
diagnostics: false
clock: {window: auto}
recovery: {checkpoint_seconds: 10.0, restarts: 10, deadline_seconds: 30.0, wait_seconds: 600.0}
