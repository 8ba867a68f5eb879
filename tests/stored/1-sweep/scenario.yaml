name: sweep
seed: 0
steps: 20
runs: 3
network: {kind: ring, weights: metropolis, sensors: 3}
signals:
  kind: gaussian
  theta: [1.0, -2.0]
  noise: {kind: coloured, std: 0.1, correlation: 0.9}
  drift: 0.01
  jumps: []
  relays: []
  observes: all
algorithms:
- kind: diffusion-lms
  name: diffusion-lms
  initial: [0.0, 0.0]
  order: adapt-then-combine
  mu: 0.1
faults:
- {kind: delay, name: delay-1, start: 0, one_way: false, steps: 0, up_to: 4}
on_loss: self
hold_steps: 5
diverge_above: 1000000000000.0
diagnostics: false
clock: {window: auto}
recovery: {checkpoint_seconds: 10.0, restarts: 10, deadline_seconds: 30.0}
