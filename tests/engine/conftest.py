from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import nullcontext
from multiprocessing import get_context

import pytest

import thinkgraph as tg

# With a hook, no node runs inline.
RUN_OPTIONS = {
    "default": {},
    "serial": {"workers": 1},
    "hook": {"around": nullcontext},
    "hook serial": {"around": nullcontext, "workers": 1},
}


@pytest.fixture(params=RUN_OPTIONS.values(), ids=RUN_OPTIONS.keys())
def run_options(request):
    """Options of `run` for inline and for per-node execution, with one worker or several."""
    return request.param


@pytest.fixture
def graph():
    return tg.Graph()


@pytest.fixture(scope="session")
def thread_pool():
    with ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.fixture(scope="session")
def process_pool():
    with ProcessPoolExecutor(2, mp_context=get_context("spawn")) as pool:
        yield pool


@pytest.fixture
def get_executor_options(request):
    """The options of `Graph.run` for each kind of executor."""

    def options(location):
        if location in ("dask_client", "thread_pool", "process_pool"):
            return {"executor": request.getfixturevalue(location)}
        return {"workers": 1} if location == "serial" else {"executor": location, "workers": 2}

    return options
