name: stored
seed: 0
steps: 30
runs: 2
network:
  kind: moving
  weights: metropolis
  sleep: {awake: 0.9, together: false}
  radius: 0.6
  sensors: 5
  speed: [0.1, 0.1]
signals:
  kind: gaussian
  theta: [1.0, -2.0]
  noise: {kind: gaussian, std: 0.1}
  drift: 0.0
  jumps: []
  relays: []
  observes: all
algorithms:
- kind: distributed-sg
  name: distributed-sg
  initial: [0.0, 0.0]
  combine: {kind: trimmed, liars: 1}
  send: {threshold: 0.05, at_least_every: 4}
  mu: 0.25
  forgetting: 1.0
  gain: 1.0
  nu: 0.7
  diffusion_rounds: 1
  consensus: diffused
- kind: diffusion-nlms
  name: diffusion-nlms
  initial: [0.0, 0.0]
  order: adapt-then-combine
  adaptive_weights: 0.1
  mu: 0.25
- kind: centralized-ls
  name: centralized-ls
  initial: [0.0, 0.0]
faults:
- {kind: packet-loss, name: packet-loss-1, start: 0, one_way: false, probability: 0.2}
- kind: crash
  name: crash-1
  start: 5
  stop: 12
  sensors: ['1']
  reset: true
- {kind: link-failure, name: link-failure-1, start: 0, one_way: false, probability: 0.2, mean_burst: 5.0}
- {kind: delay, name: delay-1, start: 0, one_way: false, steps: 0, up_to: 2}
- kind: byzantine
  name: byzantine-1
  start: 20
  sensors: ['3']
  scale: 1.0
  offset: 1.0
  std: 0.1
on_loss: hold
hold_steps: 5
tolerance: 3.0
diagnostics: false
clock: {window: auto}
recovery: {checkpoint_seconds: 10.0, restarts: 10, deadline_seconds: 30.0, wait_seconds: 600.0}
