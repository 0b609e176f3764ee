"""`cache=True`: a result is stored under its code and arguments, with the inputs that it read."""
