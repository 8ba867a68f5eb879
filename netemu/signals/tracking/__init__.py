"""A moving target, and what the sensors read of it."""
