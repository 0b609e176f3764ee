import pytest

from thinkgraph.layout import backend_statuses


@pytest.fixture(params=["numpy", "cpu", "cuda"])
def backend(request):
    status = next(status for status in backend_statuses() if status.name == request.param)
    if request.param == "cuda" and not status.available:
        pytest.skip(status.reason)
    return request.param


@pytest.fixture(params=["auto", "cluster", "fr"])
def method(request):
    return request.param


@pytest.fixture(params=[2, 3])
def dim(request):
    return request.param
