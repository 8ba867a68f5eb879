"""What a run is held against: the matrix form, the theorems' quantities, and the network's structure."""
