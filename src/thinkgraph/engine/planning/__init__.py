"""From calls of `Graph.add` to a plan: flat columns that the scheduler executes."""
