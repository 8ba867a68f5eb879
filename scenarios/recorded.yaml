# A network and a log of readings come from files, and there is no true θ. Both files here are synthetic.
name: recorded
description: >-
  Synthetic data, drawn from: temperature − 20 = 0.8 × (the last reading − 20) + 1.5 × heater − 0.3,
  with noise of 0.1.
network:
  kind: positions
  path: synthetic-positions.csv       # columns sensor, x and y, in metres
  radius: 9
signals:
  kind: recorded
  path: synthetic-log.csv
  sensor: sensor
  time: time
  interval: 10min
  missing: [ERR]
  output: {column: temperature, offset: -20}
  regressors:
    - {constant: 1}
    - {column: temperature, lag: 1, offset: -20}
    - heater                          # only two rooms have one
algorithms:
  - {kind: diffusion-nlms, mu: 1}
  - {kind: diffusion-ls}
  - {kind: centralized-ls}
