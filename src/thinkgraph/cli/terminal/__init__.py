"""Terminal output of `thinkgraph run`."""
