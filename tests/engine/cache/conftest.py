import pytest

import thinkgraph as tg


@pytest.fixture
def run_cached():
    """Runs a cached node. Returns its value, and whether it emitted "ran"."""

    def run(fn, *args, cache=True, **kwargs):
        graph, kinds = tg.Graph(), []
        node = graph.add(fn, *args, kwargs=kwargs, cache=cache, name="subject")
        value = graph.run(on_event=lambda event: kinds.append(event.kind))[node]
        return value, "ran" in kinds

    return run
