"""What the layout benchmarks share: networks, measures of quality, peers and pictures."""
