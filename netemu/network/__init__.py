"""The kinds of network, and their weights."""
