# Your own algorithm, in median.py: taking the median with the neighbours withstands a biased sensor.
name: custom
seed: 1
steps: 1000
runs: 10
network: {kind: watts-strogatz, sensors: 10, degree: 4, probability: 0}
signals:
  kind: gaussian
  theta: [1, -1, 2]
  noise: {kind: gaussian, std: 0.1}
algorithms:
  - {kind: custom, path: median.py, name: median, mu: 0.3}
  - {kind: diffusion-nlms, mu: 0.3}
faults:
  - {kind: biased, sensors: [3], offset: 20, start: 300}
