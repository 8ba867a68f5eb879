name: log
seed: 0
steps: 25
runs: 1
network: {kind: path, weights: metropolis, sensors: 3}
signals:
  kind: recorded
  path: inputs/data-5dfedffd.parquet
  layout: long
  sensor: sensor
  time: [time]
  missing: []
  repeated: error
  unknown_sensors: error
  regressors:
  - {column: a, lag: 0, offset: 0.0, scale: 1.0, power: 1.0}
  - {column: b, lag: 0, offset: 0.0, scale: 1.0, power: 1.0}
  output: {column: y, lag: 0, offset: 0.0, scale: 1.0, power: 1.0}
algorithms:
- kind: diffusion-nlms
  name: diffusion-nlms
  initial: [0.0, 0.0]
  order: adapt-then-combine
  mu: 0.25
- kind: diffusion-ls
  name: diffusion-ls
  initial: [0.0, 0.0]
  ridge: 1e-06
  forgetting: 1.0
  exchanges: 1
- kind: centralized-sg
  name: centralized-sg
  initial: [0.0, 0.0]
  mu: 0.25
  forgetting: 1.0
  gain: 1.0
- kind: centralized-ls
  name: centralized-ls
  initial: [0.0, 0.0]
faults: []
on_loss: self
hold_steps: 5
tolerance: 0.5
diverge_above: 1000000000000.0
diagnostics: false
clock: {window: auto}
recovery: {checkpoint_seconds: 10.0, restarts: 10, deadline_seconds: 30.0}
