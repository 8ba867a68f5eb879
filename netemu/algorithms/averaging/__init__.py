"""Algorithms that seek the mean of the sensors' values."""
