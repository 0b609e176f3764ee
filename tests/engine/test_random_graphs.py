"""Set THINKGRAPH_RANDOM_GRAPHS=100000 for a long search."""

import faulthandler
import itertools
import os
import random
import sys
import time
from collections import Counter

import pytest

import thinkgraph as tg
from tests.engine.helpers import TIMEOUT_SECONDS, wait_until
from tests.engine.random_graphs import (
    FAIL,
    FALLBACK,
    SKIP,
    GraphBuilder,
    Interpreter,
    StatelessBuilder,
    draw_specs,
)

GRAPH_COUNT = int(os.environ.get("THINKGRAPH_RANDOM_GRAPHS", 400))
FINAL_KINDS = {"finished", "failed", "skipped", "cancelled"}


@pytest.fixture
def shorten_switch_interval():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


def control_randomly(handle, rng):
    for action in rng.choices([handle.suspend, handle.resume, handle.cancel], [2, 2, 1], k=3):
        time.sleep(rng.choice([0, 1e-5, 3e-4]))
        action(*[rng.choice([0, 60])] * (action == handle.cancel))
    handle.resume()
    return handle.wait(TIMEOUT_SECONDS)


def check_one_run(graph, nodes, specs, builder, rng, is_plain):
    source, events = rng.getrandbits(60), []
    interpreter = Interpreter()
    expected = interpreter.evaluate_graph(specs, source)
    pool = tg.Limit(rng.randint(1, 3))
    options = {
        "workers": rng.choice([None, None, 1, 2, 8] + [pool] * (not is_plain)),
        "keep_going": rng.random() < 0.5,
        **({"on_event": events.append} if not is_plain and rng.random() < 0.5 else {}),
    }
    error = None
    try:
        if is_plain or rng.random() < 0.7:
            run = graph.run(nodes, {"source": source}, **options)
        else:
            run = control_randomly(graph.start(nodes, {"source": source}, **options), rng)
    except tg.RunError as raised:
        error, run = raised, raised.run

    calls, log = builder.calls.copy(), builder.log.copy()
    assert calls <= interpreter.calls, "a node ran twice, or should not have run"
    for node, value in zip(nodes, expected, strict=True):
        assert node not in run or run[node] == value
    if not isinstance(error, tg.RunCancelled):
        assert (error is not None) == (FAIL in expected)
        if error is None or options["keep_going"]:
            assert calls == interpreter.calls
            assert [node in run for node in nodes] == [v not in (SKIP, FAIL) for v in expected]
    for spec in specs:
        if ("started", spec.number) in log and "always" not in spec.options:
            start = log.index(("started", spec.number))
            for index in spec.after + spec.reads:
                ended = "ended", specs[index].number
                assert ended not in log[start:]
                has_value = specs[index].kind == "call" and expected[index] not in (SKIP, FALLBACK)
                assert ended in log or not has_value
    if events:
        ends = Counter(e.node for e in events if e.kind in FINAL_KINDS and not e.nested)
        assert all(ends[node] == 1 for node in nodes)
    if isinstance(error, tg.RunCancelled):
        return False  # Abandoned nodes may still be running.
    # The slower bodies of a race release their permits later.
    wait_until(lambda: (builder.limit._free_count, pool._free_count) == (2, pool.size))
    return True


@pytest.mark.timeout(0)
@pytest.mark.usefixtures("shorten_switch_interval")
def test_random_graphs_agree_with_a_serial_interpreter():
    for seed in range(GRAPH_COUNT):
        faulthandler.dump_traceback_later(120, exit=True, file=sys.__stderr__)
        rng = random.Random(seed)
        is_plain = seed % 3 == 0
        specs, builder = draw_specs(rng, itertools.count(), is_plain), GraphBuilder()
        graph, nodes = builder.build_graph(specs)
        try:
            # A second run is scheduled from the times of the first.
            for _ in range(2):
                if not check_one_run(graph, nodes, specs, builder, rng, is_plain):
                    break
                builder.calls.clear()
                builder.log.clear()
        except BaseException as error:
            error.add_note(f"seed {seed}")
            raise
        finally:
            faulthandler.cancel_dump_traceback_later()


@pytest.mark.filterwarnings("ignore:The result of node")
@pytest.mark.parametrize(
    "executor", ["threads", "thread_pool", "processes", "process_pool", "dask_client"]
)
def test_cached_and_overridden_graphs_agree_on_every_executor(get_executor_options, executor):
    options = {**get_executor_options(executor), "keep_going": True, "timeout": 4 * TIMEOUT_SECONDS}
    hit_count = 0
    for seed in range(GRAPH_COUNT // (40 if executor == "threads" else 130)):
        rng = random.Random(f"{executor} {seed}")
        specs = draw_specs(rng, itertools.count(), is_plain=False, is_stateless=True)
        graph, nodes = StatelessBuilder("thread" not in executor).build_graph(specs)
        overridden = rng.randrange(len(specs))
        for source, overrides in [(1, {}), (1, {overridden: 5}), (2, {})]:
            expected = Interpreter().evaluate_graph(specs, source, overrides)
            values = {nodes[index]: value for index, value in overrides.items()}
            try:
                run = graph.run(nodes, {"source": source}, overrides=values, **options)
            except tg.NodeError as error:
                run = error.run
            actual = [run[node] if node in run else None for node in nodes]
            assert actual == [None if v in (SKIP, FAIL) else v for v in expected], f"seed {seed}"
            hit_count += len(run.cache_hits)
    assert hit_count
