"""Measurement logs, from their rows to samples on a grid of steps."""
