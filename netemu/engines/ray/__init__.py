"""Blocks as Ray actors. Nothing else in netemu imports Ray."""
