"""Where blocks run: in this process, or on Ray."""
