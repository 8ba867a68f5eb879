# Sensors send only what has changed. The report shows the error against the bytes sent.
name: silence
seed: 1
steps: 1000
runs: 20
network: {kind: geometric, sensors: 20, radius: 0.35, connected: true}
signals: {kind: gaussian, theta: [1, -1, 2, -2], observes: [[0, 1], [2, 3]], noise: {std: 0.1}}
algorithms:
  - {kind: diffusion-nlms, name: always}
  - {kind: diffusion-nlms, name: on-a-change-of-0.03, send: {threshold: 0.03, at_least_every: 20}}
  - {kind: diffusion-nlms, name: on-a-change-of-0.1, send: {threshold: 0.1, at_least_every: 20}}
