"""Algorithms that fit one model to the rows that the sensors keep."""
