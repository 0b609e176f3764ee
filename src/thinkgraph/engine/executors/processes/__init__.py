"""`executor="processes"`: reusable worker processes, each of which can die or be killed alone."""
