"""A neural network that the user builds from layers, trained with PyTorch."""
