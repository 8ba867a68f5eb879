"""Blocks, the clock, the transport, Ray actors and checkpoints."""
