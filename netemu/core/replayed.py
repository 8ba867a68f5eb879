"""What the blocks, the recorder and the report agree on about the replay."""

REPLAYED_SENSORS = 500  # A larger network is not replayed.
FIRST_MSE = "first run's mse"  # This curve is recorded for the replay alone, where there are several runs.
