"""A run's record as a dataset and a summary, and the formats in which they are stored."""
