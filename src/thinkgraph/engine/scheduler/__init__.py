"""Executes a plan. There is one scheduler class, built in layers that read in this order.

1. `state`: a run is a tree of frames, jobs and groups.
2. `inline`: one thread calls consecutive plain nodes in a tight loop.
3. `ready_queue`: which jobs are ready, and which goes first.
4. `transitions`: what follows when a job finishes, fails or is cancelled.
5. `deadlock`: which waits on channels can never end.
6. `workers`: which thread takes which job.
7. `execution`, with `coroutines` and `remote`: how a job is executed.
8. `core`: a run from its start to its result.
9. `root_runner`: a run of plain nodes, which creates its scheduler only if it is interrupted.
"""
