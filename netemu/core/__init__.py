"""What every layer shares: errors, array shapes, ordered sums and the random generator."""
