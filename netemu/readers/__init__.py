"""Reads users' files: tables, graphs, logs and Python code."""
