"""Each context manager builds a shape once, and yields a function that runs it.

`functions` has one for each node, and by default they do nothing. Values pass along the edges,
except in pycgraph, whose edges carry none.
"""

import sys
import types
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from graphlib import TopologicalSorter
from importlib.util import find_spec
from queue import SimpleQueue


def do_nothing(*values):
    return None


@contextmanager
def build_thinkgraph(shape, functions=None, workers=None, costs=None):
    import thinkgraph as tg

    graph, nodes = tg.Graph(), []
    for index, predecessors in enumerate(shape):
        fn = functions[index] if functions else do_nothing
        if costs:
            nodes.append(
                graph.add(fn, *[nodes[other] for other in predecessors], cost=costs[index])
            )
        else:
            nodes.append(graph.add(fn, *[nodes[other] for other in predecessors]))
    yield graph.run if workers is None else partial(graph.run, workers=workers)


@contextmanager
def build_pycgraph(shape, functions=None, workers=None, engine="DYNAMIC"):
    import pycgraph as cg

    ok_status = cg.CStatus()

    class EmptyNode(cg.GNode):
        def run(self):
            return ok_status

    class FunctionNode(cg.GNode):
        def run(self):
            self.fn()
            return ok_status

    pipeline = cg.GPipeline()
    pipeline.setGEngineType(cg.GEngineType.__members__[engine])
    if workers:
        pool = cg.UThreadPoolConfig()
        pool.default_thread_size = pool.max_thread_size = workers
        pool.secondary_thread_size = 0
        pipeline.setUniqueThreadPoolConfig(pool)
    nodes = [FunctionNode() if functions else EmptyNode() for _ in shape]
    for index, (node, predecessors) in enumerate(zip(nodes, shape, strict=True)):
        if functions:
            node.fn = functions[index]
        pipeline.registerGElement(node, {nodes[other] for other in predecessors}, f"n{index}")
    assert pipeline.init().isOK()
    assert functions or pipeline.run().isOK()
    yield pipeline.run
    pipeline.destroy()


@contextmanager
def build_dask(shape, functions=None, workers=None):
    from dask.task_spec import Task, TaskRef
    from dask.threaded import get

    tasks = {
        f"n{index}": Task(
            f"n{index}",
            functions[index] if functions else do_nothing,
            *[TaskRef(f"n{other}") for other in predecessors],
        )
        for index, predecessors in enumerate(shape)
    }
    yield partial(get, tasks, _get_sink_names(shape), num_workers=workers)


@contextmanager
def build_hamilton(shape):
    from hamilton import driver

    module = sys.modules["hamilton_shape"] = types.ModuleType("hamilton_shape")
    source = "".join(
        f"def n{index}({', '.join(f'n{other}: int' for other in predecessors)}) -> int: return 0\n"
        for index, predecessors in enumerate(shape)
    )
    exec(source, vars(module))
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + 10 * len(shape))  # It recurses along a chain.
    yield partial(driver.Builder().with_modules(module).build().execute, _get_sink_names(shape))
    sys.setrecursionlimit(limit)


@contextmanager
def build_graphlib(shape, functions=None, workers=None):
    edges = dict(enumerate(shape))

    def run():
        sorter, values, finished = TopologicalSorter(edges), {}, SimpleQueue()

        def call(index):
            values[index] = (functions[index] if functions else do_nothing)(
                *[values[other] for other in shape[index]]
            )
            finished.put(index)

        sorter.prepare()
        while sorter.is_active():
            for index in sorter.get_ready():
                pool.submit(call, index)
            sorter.done(finished.get())

    with ThreadPoolExecutor(workers) as pool:
        yield run


def _get_sink_names(shape):
    awaited = {other for predecessors in shape for other in predecessors}
    return [f"n{index}" for index in range(len(shape)) if index not in awaited]


_ALL_PEERS = {
    "pycgraph": ("pycgraph", build_pycgraph),
    "pycgraph TOPO": ("pycgraph", partial(build_pycgraph, engine="TOPO")),
    "Dask": ("dask", build_dask),
    "Hamilton": ("hamilton", build_hamilton),
    "graphlib": ("graphlib", build_graphlib),
}
PEERS = {name: build for name, (module, build) in _ALL_PEERS.items() if find_spec(module)}
"""Those that are installed."""
