"""The scheduler's side of remote execution, against a minimal backend."""

import pytest

import thinkgraph as tg
from tests.engine.helpers import TIMEOUT_SECONDS, wait_until
from thinkgraph.engine.executors.base import Backend
from thinkgraph.engine.executors.worker import WorkerScope, execute_request
from thinkgraph.engine.values import RemoteValue


class StoredValue(RemoteValue):
    def __init__(self, backend, value):
        self.backend, self.value = backend, value

    def fetch(self):
        self.backend.fetched.append(self.value)
        return self.value


class SynchronousBackend(Backend):
    def __init__(self):
        self.sent, self.fetched = [], []

    def submit(self, task):
        self.sent.append([call[0] for call in task.request.calls])
        calls = [
            (path, function, [a.value if type(a) is StoredValue else a for a in args], kwargs)
            for path, function, args, kwargs in task.request.calls
        ]
        result = execute_request(task.request._replace(calls=calls), WorkerScope(print))
        durations = [0.001] * len(result.durations)
        task.complete(
            result._replace(durations=durations, value=StoredValue(self, result.value)), ""
        )

    def stop(self, task):
        pass


def test_a_chain_is_one_request_and_only_its_output_is_fetched(graph):
    backend, offset = SynchronousBackend(), graph.input("offset")
    first = graph.add(abs, -2, name="a")
    last = graph.add(max, graph.add(pow, first, 3, name="b"), offset, name="c")
    runs = [graph.run(inputs={"offset": value}, executor=backend) for value in (1, 9)]
    assert [run[last] for run in runs] == backend.fetched == [8, 9]
    assert backend.sent == [["a", "b", "c"]] * 2
    assert runs[0].times[first] == pytest.approx(0.001)


def test_a_failure_inside_a_chain_names_its_node_and_arguments(graph):
    first = graph.add(int, name="a")
    last = graph.add(str, graph.add(divmod, 1, first, name="b"))
    with pytest.raises(tg.NodeError, match='"b" failed') as raised:
        graph.run(executor=SynchronousBackend())
    assert [raised.value.run.state(node) for node in (first, last)] == ["finished", "skipped"]
    assert raised.value.arguments == (1, 0)


def test_named_outputs_of_mapped_graphs_stay_remote_until_the_end(graph):
    backend, item = SynchronousBackend(), tg.Graph()
    x = item.input("x")
    item.output(text=item.add(str, x), size=item.add(abs, x))
    node = graph.map(item, [-1, 2])
    expected = [{"text": "-1", "size": 1}, {"text": "2", "size": 2}]
    assert graph.run(executor=backend)[node] == expected
    assert backend.fetched == [expected]


def test_a_suspended_run_withdraws_queued_tasks_and_submits_them_again(graph):
    backend, queue = SynchronousBackend(), []
    submit, backend.submit = backend.submit, queue.append
    node = graph.add(str, 1)
    handle = graph.start(executor=backend)
    wait_until(lambda: queue)
    assert not queue[0].withdraw()
    handle.suspend()
    assert queue.pop().withdraw()
    handle.resume()
    wait_until(lambda: queue)
    submit(queue.pop())
    assert handle.wait(TIMEOUT_SECONDS)[node] == "1"
