"""What can be sent to another process, on every executor that uses one."""

import asyncio
import importlib
import os
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import thinkgraph as tg
from tests.engine.helpers import run_node


@pytest.fixture(params=["processes", "process_pool", "dask_client"])
def executor_options(request, get_executor_options):
    return get_executor_options(request.param)


@pytest.mark.parametrize("make", [threading.Lock, tg.Channel, lambda: tg.Shared(0)])
@pytest.mark.parametrize("as_closure", [False, True])
def test_an_unserializable_constant_is_rejected_before_the_run(executor_options, make, as_closure):
    graph, ran, blocked = tg.Graph(), [], make()
    first = graph.add(ran.append, 1, executor="threads")
    graph.add(
        *[lambda: blocked] if as_closure else [str, blocked], name="unserializable", after=first
    )
    with pytest.raises(tg.NodeError, match=r'"unserializable".*cannot be sent'):
        graph.run(**executor_options)
    assert not ran


def test_an_unserializable_value_fails_only_its_node(executor_options):
    graph = tg.Graph()
    graph.add(threading.Lock, name="result")
    graph.add(str, graph.add(threading.Lock, executor="threads"), name="argument")
    others = [graph.add(abs, -k) for k in range(20)]
    with pytest.raises(tg.NodeError, match="cannot be sent") as caught:
        graph.run(keep_going=True, **executor_options)
    error = caught.value
    assert {item.node.name for item in (error, *error.others)} == {"result", "argument"}
    assert [error.run[node] for node in others] == list(range(20))


def test_an_unserializable_error_keeps_its_message(executor_options):
    def raise_on_worker():
        raise ValueError("test error", threading.Lock())

    graph = tg.Graph()
    graph.add(raise_on_worker)
    with pytest.raises(tg.NodeError, match=r"ValueError.*test error"):
        graph.run(**executor_options)


def test_a_module_that_workers_cannot_import_is_sent_by_value(executor_options, request, tmp_path):
    name = f"only_here_{request.node.callspec.params['executor_options']}"
    (tmp_path / "source.py").write_text("def helper(): return 5\ndef f(k): return k * helper()")
    spec = importlib.util.spec_from_file_location(name, tmp_path / "source.py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    graph = tg.Graph()
    results = graph.map(module.f, range(12))
    assert graph.run(**executor_options)[results] == list(range(0, 60, 5))


def test_a_class_returned_from_a_worker_keeps_its_globals(executor_options):
    notebook = {"__name__": "__main__", "RATE": 1}
    exec("class Price:\n def rate(self): return RATE", notebook)
    graph = tg.Graph()
    node = graph.add(notebook["Price"])
    price = graph.run(**executor_options)[node]
    notebook["RATE"] = 2
    assert (type(price), price.rate()) == (notebook["Price"], 2)


def test_functools_wrappers_of_a_script_are_sent_with_their_code(executor_options):
    script = {"__name__": "__main__"}
    exec(
        "import functools\n"
        "@functools.cache\ndef total(n): return n and STEP + total(n - 1)\n"
        "@functools.singledispatch\ndef convert(value): return total(value)\n"
        "@convert.register\ndef _(value: list): return [convert(item) for item in value]",
        script,
    )
    for step in (1, 2):
        script["STEP"], graph = step, tg.Graph()
        node = graph.add(script["convert"], [1, 3])
        assert graph.run(**executor_options)[node] == [step, 3 * step]


def test_a_closure_is_sent_as_it_is_when_its_node_starts(executor_options):
    graph, settings = tg.Graph(), {}
    ready = graph.add(settings.update, {"k": 1}, executor="threads")
    node = graph.add(lambda: settings.get("k"), after=ready)
    assert graph.run(**executor_options)[node] == 1


@pytest.mark.parametrize(("executor", "error"), [("process", ValueError), (3, TypeError)])
def test_an_unknown_executor_error_lists_the_valid_ones(executor, error):
    graph = tg.Graph()
    graph.add(int)
    with pytest.raises(error, match='must be "threads", "processes"'):
        graph.run(executor=executor)


@pytest.mark.parametrize("source", ["constant", "node", "closure", "array", "large array"])
def test_each_call_has_its_own_copy_of_what_it_mutates(executor_options, source):
    def append(item, shared):
        shared[0] += item + 1
        return int(shared[0])

    graph, state = tg.Graph(), [0]
    if source == "closure":
        node = graph.map(lambda item: append(item, state), range(40))
    else:
        sources = {
            "constant": state,
            "node": graph.add(list, state),
            "large array": np.zeros(2 * 10**5),
            "array": graph.add(np.zeros, 10**4),
        }
        node = graph.map(append, range(40), sources[source])
    assert graph.run([node], **executor_options)[node] == list(range(1, 41))


@pytest.fixture
def import_source(tmp_path, monkeypatch):
    """Writes a module with a new name into the import path, and imports it."""
    monkeypatch.syspath_prepend(tmp_path)

    def write_and_import(source):
        name = f"module_{os.urandom(8).hex()}"
        (tmp_path / f"{name}.py").write_text(source)
        importlib.invalidate_caches()
        return importlib.import_module(name)

    return write_and_import


def test_a_variable_chosen_by_getattr_has_the_clients_value(executor_options, import_source):
    settings, graph = import_source("RATE = 1"), tg.Graph()
    node = graph.add(lambda name: getattr(settings, name), "RATE")
    for rate in (1, 2):
        settings.RATE = rate
        assert graph.run(**executor_options)[node] == rate


def test_a_worker_uses_the_clients_module_state_and_code(executor_options, import_source):
    settings = import_source("import threading\nRATE, UNUSED = 1, threading.Lock()")
    module = import_source(
        f"from {settings.__name__} import RATE\nTABLE = {{'k': 1}}\n"
        "def read(): return TABLE['k']\nclass Model:\n scale = 1\n def __call__(s): return s.scale"
    )
    read, graph = module.read, tg.Graph()
    node = graph.gather([graph.add(f) for f in (read, module.Model(), lambda: module.read())])
    Path(module.__file__).write_text("def read(): return 'edited'")
    for value in (1, 2):
        module.TABLE["k"] = module.Model.scale = value
        assert graph.run(**executor_options)[node] == [value] * 3


def test_an_import_inside_a_function_fails_if_the_module_differs(import_source):
    settings = import_source("RATE = 1")
    module = import_source(f"def read():\n from {settings.__name__} import RATE\n return RATE")
    assert run_node(module.read, executor="processes") == 1
    settings.RATE = 2
    with pytest.raises(tg.NodeError, match=f'module "{settings.__name__}" differs'):
        run_node(module.read, executor="processes")


def test_state_that_a_node_sets_in_an_unchanged_module_stays_on_the_worker(import_source):
    module = import_source("CALLS = []\ndef count():\n CALLS.append(1)\n return len(CALLS)")
    assert [run_node(module.count, executor="processes") for _ in range(2)] == [1, 2]


def test_current_syntax_is_sent_by_value():
    source = """
import abc, dataclasses, typing
if typing.TYPE_CHECKING:
    from decimal import Decimal
type Tree[T] = list[Tree[T]] | T
type Amount = Decimal
class Base(abc.ABC):
    unit: int
    def scale(self, value: Decimal) -> Amount: return 2 * value
@dataclasses.dataclass
class Box[T: Decimal](Base):
    value: T
    other: Decimal | None = None
def measure[T](tree: Tree[T], amount: Decimal = 1) -> Box[T]:
    return Box(Box(0).scale(amount)), Tree[int].__name__, Base.__annotations__
"""
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    expected = namespace["Box"](2), "Tree", {"unit": int}
    assert run_node(namespace["measure"], [], executor="processes") == expected


def test_an_async_task_is_initialised_and_run_on_one_loop_of_the_worker(executor_options):
    class LoopTask(tg.Task):
        async def init(self):
            self.loop = asyncio.get_running_loop()

        async def run(self):
            return self.loop is asyncio.get_running_loop()

    assert run_node(LoopTask(), executor=executor_options["executor"])


def test_a_modules_random_generator_is_not_copied_for_each_call(import_source):
    module = import_source("import random\nRNG = random.Random()\ndef draw(_): return RNG.random()")
    graph = tg.Graph()
    node = graph.map(module.draw, range(10))
    assert len(set(graph.run(executor="processes")[node])) == 10
