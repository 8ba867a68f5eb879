"""Results as datasets, the matrix form, and the papers' conditions."""
