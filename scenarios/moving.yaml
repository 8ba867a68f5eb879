# Sensors that each see one coordinate roam a field, and learn the rest from those they meet.
name: moving
seed: 1
steps: 1500
runs: 10
network:
  kind: moving
  sensors: 24
  side: 100          # metres
  radius: 15         # too short to connect them all at any one step
  speed: [0.5, 2]    # metres in a step
signals: {kind: gaussian, theta: [1, -1, 2, -2], observes: one-coordinate, noise: {std: 0.1}}
algorithms:
  - {kind: diffusion-nlms}
  - {kind: distributed-sg, forgetting: 0.9}
  - {kind: sg, name: alone, forgetting: 0.9}
expect: {tolerance: 0.05, algorithms: [diffusion-nlms]}
