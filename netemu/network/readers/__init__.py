"""Reads networks from users' files, with a module for each kind of file."""
