"""`executor=Client(...)`: work on a Dask cluster, whose workers keep the values."""

import warnings
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from distributed import Client

CONNECT_TIMEOUT_SECONDS = 4


class ClusterError(ConnectionError):
    """The cluster cannot be reached, or cannot run anything."""


def connect_cluster(address: str) -> Client:
    """Return a client for the scheduler at `address`, such as `tcp://host:8786`. Close it later.

    Raises:
        ClusterError: Dask is not installed, no scheduler answers there, or it has no workers.
    """
    try:
        from distributed import Client
    except ImportError:
        raise ClusterError(
            "A cluster needs the cluster extra (dask[distributed]). "
            "`thinkgraph doctor` prints the install command for this environment."
        ) from None
    if not address.strip():  # Dask would start a cluster of its own.
        raise ClusterError("The cluster's address is empty. It looks like tcp://host:8786.")
    # A flow sends its data files in the graph, so that the workers need no shared disk.
    warnings.filterwarnings("ignore", "Sending large graph")
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except Exception as error:
        raise ClusterError(
            f"No Dask scheduler answers at {address}: {error.__cause__ or error}. "
            "Is `dask scheduler` running there? An address looks like tcp://host:8786."
        ) from None
    try:
        client.wait_for_workers(1, timeout=CONNECT_TIMEOUT_SECONDS)
    except TimeoutError:
        client.close()
        raise ClusterError(
            f"The scheduler at {address} has no workers. Start one with: dask worker {address}"
        ) from None
    return client
