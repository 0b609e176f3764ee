"""Observing a graph or a run: events, spans, analysis and diagrams."""
