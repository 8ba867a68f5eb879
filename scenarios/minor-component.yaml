# Möller's rule on a network: together the sensors find a minor component that none can see.
name: minor-component
seed: 1
steps: 8000
runs: 10
network: {kind: ring, sensors: 6}
signals:
  kind: gaussian
  covariance:
    - [3.0, 1.8, 1.2]
    - [1.8, 2.0, 1.5]
    - [1.2, 1.5, 1.6]
  observes: [[0, 1], [1, 2], [0, 2]]    # alone, a sensor would settle on the coordinate that it lacks
algorithms:
  - {kind: moller}                      # the step size is chosen from the size of the data
