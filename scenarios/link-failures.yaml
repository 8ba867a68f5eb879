# Links that fail in bursts and packets that get lost, with an expectation to meet.
#   netemu sweep link-failures.yaml --vary faults.1.probability=0,0.1,0.2,0.4,0.6,0.8
name: link-failures
seed: 1
steps: 1000
runs: 20
network: {kind: watts-strogatz, sensors: 12, degree: 4, probability: 0.2}
signals:
  kind: gaussian
  theta: [1, -2, 3, -4]
  observes: one-coordinate    # each sensor sees one of the four, and needs its neighbours for the others
  noise: {kind: gaussian, std: 0.1}
algorithms:
  - {kind: distributed-sg, gain: 100, consensus: constant}
faults:
  # Each link is down both ways 20% of the time, for 10 steps in a row on average.
  - {kind: link-failure, probability: 0.2, mean_burst: 10}
  # On top of that, each message is lost on its own.
  - {kind: packet-loss, probability: 0.1}
on_loss: self                 # the receiver uses its own value in place of a lost one; also try renormalize or hold
expect:                       # if this is missed, the command exits with status 1
  tolerance: 0.01             # the worst sensor's ‖θᵢ − θ‖² must be within this
  by_step: 800                # from this step to the end
  share_of_runs: 0.95         # in at least this share of the runs
