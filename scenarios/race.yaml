# Seven estimators on the same correlated data and the same lost packets.
name: race
seed: 1
steps: 2000
runs: 20
network: {kind: random-regular, sensors: 10, degree: 3}
signals:
  kind: ar
  correlation: 0.8
  theta: [1, -1, 2, -2]
  noise: {kind: heavy-tailed, std: 0.3}
algorithms:
  - {kind: distributed-sg, name: the-paper's-rule}    # it learns very slowly on stationary data
  - {kind: distributed-sg, name: with-gain, gain: 100, consensus: constant}
  - {kind: lms, mu: 0.02}
  - {kind: diffusion-lms, mu: 0.02}
  - {kind: consensus-innovations}
  - {kind: diffusion-ls}
  - {kind: centralized-ls}
faults:
  - {kind: packet-loss, probability: 0.1}
tolerance: 0.01
