"""The transforms behind the blocks that clean, compute and reshape tables."""
