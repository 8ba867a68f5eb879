"""What an actor runs: sampling, stepping, links and scoring, for some sensors and runs."""
