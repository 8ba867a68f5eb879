name: stored
seed: 0
steps: 30
runs: 2
network: {kind: ring, weights: metropolis, sensors: 5}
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
  mu: 0.25
  forgetting: 1.0
  gain: 1.0
  nu: 0.7
  diffusion_rounds: 2
  consensus: diffused
- kind: diffusion-ls
  name: diffusion-ls
  initial: [0.0, 0.0]
  ridge: 1e-06
  forgetting: 1.0
  exchanges: 1
- kind: centralized-ls
  name: centralized-ls
  initial: [0.0, 0.0]
faults:
- {kind: link-failure, name: link-failure-1, start: 0, one_way: false, probability: 0.2, mean_burst: 5.0}
- {kind: delay, name: delay-1, start: 0, one_way: false, steps: 0, up_to: 2}
- kind: crash
  name: crash-1
  start: 5
  stop: 12
  sensors: ['1']
  reset: true
- kind: stuck
  name: stuck-1
  start: 3
  stop: 20
  sensors: ['2']
on_loss: hold
hold_steps: 5
tolerance: 3.0
diverge_above: 1000000000000.0
diagnostics: false
clock: {window: auto}
recovery: {checkpoint_seconds: 10.0, restarts: 10, deadline_seconds: 30.0}
