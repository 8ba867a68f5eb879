"""Kalman filters that follow a moving target."""
