# Three algorithms look for a mean while 30% of the packets are lost. Plain consensus gets it wrong.
name: averaging
seed: 1
steps: 800
network: {kind: grid, rows: 3, columns: 4}
signals:
  kind: values
  values: [14.5, 15.2, 17.8, 21.0, 13.9, 16.4, 19.1, 23.6, 12.7, 15.8, 22.3, 31.5]    # one for each sensor
algorithms:
  - {kind: average-consensus}
  - {kind: push-sum}
  - {kind: gossip}                    # only one pair talks in a step
faults:
  - {kind: packet-loss, probability: 0.3}
tolerance: 0.001
