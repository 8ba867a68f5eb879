# Logistic regression under packet loss, though most sensors hold rows of only one class. The table is synthetic.
name: fitting
description: >-
  Synthetic data. The log-odds of wear are 0.15 (temperature − 60) + 1.5 (vibration − 4)
  − 0.005 (speed − 1450) − 0.3.
seed: 1
steps: 400
network: {kind: random-regular, sensors: 10, degree: 4}
signals:
  kind: dataset
  path: synthetic-pumps.csv
  deal: by-label
  held_out: 0.2
  loss: logistic
  output: state
  positive: worn
  regressors:
    - {constant: 1}
    - {column: temperature, offset: -60}
    - {column: vibration, offset: -4}
    - {column: speed, offset: -1450}
algorithms:                           # netemu chooses their step sizes from the data
  - {kind: gradient-descent}
  - {kind: extra}
  - {kind: gradient-tracking}
  - {kind: admm}
  - {kind: centralized-optimum}
faults:
  - {kind: packet-loss, probability: 0.3}
