"""What every layer shares: errors, arrays, graphs, ordered sums and the random generator."""
