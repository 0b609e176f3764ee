"""Executors other than the scheduler's own threads: processes, futures and Dask."""
