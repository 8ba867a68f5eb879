"""What carries messages between blocks: shared memory within a process, and sockets between actors."""
