# Five kinds of LMS give the usual figures of a paper on diffusion, with the theory beside the runs.
# The report of a run has MSD against step, the steady state by sensor, and error against bytes.
# This sweep gives MSD against step size:
#   netemu sweep diffusion.yaml --vary 'algorithms.*.mu=0.01,0.02,0.05,0.1'
description: Twelve sensors with unequal regressor power and noise estimate one θ by LMS.
steps: 1000
runs: 100
network: {kind: geometric, sensors: 12, radius: 0.45, connected: true}
signals:
  kind: gaussian
  theta: [0.5, -0.5, 0.5, 0.5]
  power: [1.2, 0.8, 1.5, 1.0, 0.7, 1.3, 0.9, 1.1, 1.4, 0.8, 1.0, 1.2]
  noise:
    std: [0.10, 0.25, 0.15, 0.30, 0.12, 0.20, 0.35, 0.10, 0.18, 0.28, 0.14, 0.22]
algorithms:
  - {kind: diffusion-lms, name: ATC, mu: 0.05}
  - {kind: diffusion-lms, name: CTA, mu: 0.05, order: combine-then-adapt}
  - {kind: consensus-lms, name: consensus, mu: 0.05}
  - {kind: lms, name: alone, mu: 0.05}
  - {kind: centralized-lms, name: centralized, mu: 0.05}
record: [emse]
