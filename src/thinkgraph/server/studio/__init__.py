"""The studio's server. It stores flows and shows results; a worker process runs the blocks."""
