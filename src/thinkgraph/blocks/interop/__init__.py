"""Other libraries: their frames and estimators as inputs, and display in notebooks."""
