"""Timeouts for an unresponsive Dask scheduler and for a cluster without workers. Dask has none."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from math import inf
from threading import Lock
from time import monotonic
from typing import Any

from distributed import Client
from distributed.comm import CommClosedError

from thinkgraph.engine.executors.cluster import ClusterError

CLUSTER_TIMEOUT_SECONDS = 30.0
HEALTH_POLL_SECONDS = 0.25
_PROBE_INTERVAL_SECONDS = 1.0


class HealthMonitor:
    """Asks the scheduler about its workers, but only while someone is waiting."""

    def __init__(self, client: Client) -> None:
        self._thread_count = 0
        self._client = client
        self._address = getattr(client.scheduler, "address", "its address")
        self._lock = Lock()
        self._probe: Future[dict[str, int]] | None = None
        self._poll_time = self._response_time = self._has_workers_time = -inf

    def get_thread_count(self) -> int:
        """Return the cluster's last known number of threads, and at least 1."""
        self._thread_count = self._thread_count or sum(
            self.wait_for(self._client.nthreads).values()
        )
        return self._thread_count or 1

    def reset(self) -> None:
        """Restart the timeouts."""
        self._poll_time = -inf

    def check_timeouts(self) -> None:
        """Raise `ClusterError` if a timeout has passed. Call this every `HEALTH_POLL_SECONDS`."""
        if self._client.status != "running":
            raise self._create_closed_error()
        with self._lock:
            now = monotonic()
            if now - self._poll_time > CLUSTER_TIMEOUT_SECONDS / 4:  # A new wait begins.
                self._response_time = self._has_workers_time = now
                self._probe = None
            self._poll_time = now
            self._update_probe(now)
            if now - self._response_time > CLUSTER_TIMEOUT_SECONDS:
                problem = "has not answered"
            elif self._response_time - self._has_workers_time > CLUSTER_TIMEOUT_SECONDS:
                problem = "has had no workers"
            else:
                return
        raise ClusterError(
            f"the Dask scheduler at {self._address} {problem} for {CLUSTER_TIMEOUT_SECONDS:g} s"
        )

    def wait_for[Value](self, call: Callable[[], Awaitable[Value]]) -> Value:
        """Return the result of the client's `call`, or raise `ClusterError` after a timeout."""
        self.check_timeouts()
        future: Future[Value] = self._start_call(call)
        try:
            while not wait([future], HEALTH_POLL_SECONDS).done:
                self.check_timeouts()
            return future.result()
        except CommClosedError as error:
            raise self._create_closed_error() from error
        finally:
            future.cancel()

    def _create_closed_error(self) -> ClusterError:
        return ClusterError(f"the connection to the Dask scheduler at {self._address} is closed")

    def _update_probe(self, now: float) -> None:
        if self._probe is None:
            if now - self._response_time > _PROBE_INTERVAL_SECONDS:
                self._probe = self._start_call(self._client.nthreads)
        elif self._probe.done():
            probe, self._probe = self._probe, None
            if not probe.cancelled() and probe.exception() is None:
                self._response_time = now
                threads = sum(probe.result().values())
                self._thread_count = threads
                # An adaptive cluster starts workers when there is work for them.
                if threads or getattr(self._client.cluster, "_adaptive", None):
                    self._has_workers_time = now

    def _start_call(self, call: Callable[[], Any]) -> Future[Any]:
        async def await_call() -> Any:
            return await call()

        return asyncio.run_coroutine_threadsafe(await_call(), self._client.loop.asyncio_loop)
