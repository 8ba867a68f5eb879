# Sixteen range sensors follow a moving target that none of them could locate alone.
name: tracking
seed: 3
steps: 200
runs: 50
network: {kind: grid, rows: 4, columns: 4}            # one unit apart, at x from 0 to 3 and y from 0 to -3
signals:
  kind: target
  motion: {kind: constant-velocity, interval: 0.1, intensity: 0.0005}
  prior:
    mean: [0.3, -2.6, 0.12, 0.1]                      # x, y and their velocities
    covariance: [0.01, 0.01, 0.0004, 0.0004]
  measures: {kind: range, std: 0.05, radius: 3}
algorithms:
  - {kind: kalman}
  - {kind: information-consensus}
  - {kind: information-consensus, name: hybrid, exchanges: 3, novel_weight: 16}
  - {kind: diffusion-kalman}
  - {kind: kalman-consensus}
  - {kind: centralized-kalman}
faults:
  - {kind: packet-loss, probability: 0.1}
