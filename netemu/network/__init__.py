"""Topologies, weights and faults."""
