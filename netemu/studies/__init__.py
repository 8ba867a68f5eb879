"""What users call: run, compare, check, sweep and the live network."""
