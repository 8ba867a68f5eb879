"""Turns an algorithm's `step` into one compiled loop over a batch, which gives the same bits."""
