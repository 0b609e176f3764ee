"""What a model does with each column, and which rows it gets wrong."""
