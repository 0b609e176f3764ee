"""Where the arithmetic runs: `cuda`, `cpu` (Numba) or `numpy`."""
