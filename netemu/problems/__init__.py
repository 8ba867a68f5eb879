"""What is estimated. A problem owns its samples, its answer and scores, and its centralized references."""
