"""What drives the blocks: windows, placement, recording, checkpoints and recovery."""
