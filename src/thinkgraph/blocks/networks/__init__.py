"""The algorithms and the value type of the network blocks, built on `thinkgraph.layout`."""
