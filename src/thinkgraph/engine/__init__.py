"""Graphs of callables: build, plan, schedule, execute."""
