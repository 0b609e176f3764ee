"""The `cuda` back end: PTX compiled ahead of time, launched through the driver alone."""
