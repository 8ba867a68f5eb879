"""Emulated faults: seeded data that the receiver applies, the same for every algorithm."""
