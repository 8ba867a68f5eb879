# Two sensors lie in every message. Distributed SG withstands them by ignoring extreme values.
name: liars
seed: 1
steps: 1500
runs: 10
network: {kind: watts-strogatz, sensors: 16, degree: 6, probability: 0}    # a ring, with three neighbours each side
signals: {kind: gaussian, theta: [1, -1, 2], noise: {std: 0.1}}
algorithms:
  - {kind: distributed-sg, name: trusting, forgetting: 0.9}
  - {kind: distributed-sg, name: trimmed, forgetting: 0.9, combine: {kind: trimmed, liars: 1}}
faults:
  - {kind: byzantine, sensors: [0, 8], scale: 0, offset: 10, start: 300}    # no sensor hears both
expect: {tolerance: 0.01, algorithms: [trimmed]}
