from thinkgraph.engine.cache.store import Store
from thinkgraph.server.layout_service import response_cache
from thinkgraph.server.layout_service.response_cache import ResponseCache


def get_cache_status(cache, request, size=10):
    response, cache_status = cache.get_or_compute(
        cache.compute_key(request), lambda: request * size
    )
    assert response == request * size
    return cache_status


def test_a_response_is_persisted_per_back_end():
    first = ResponseCache("cpu")
    assert [get_cache_status(first, b"a"), get_cache_status(first, b"a")] == ["miss", "memory"]
    assert get_cache_status(ResponseCache("cpu"), b"a") == "disk"
    assert get_cache_status(ResponseCache("numpy"), b"a") == "miss"


def test_the_memory_cache_evicts_the_least_recently_used(monkeypatch):
    monkeypatch.setattr(response_cache, "MEMORY_BYTES", 45_000)
    cache = ResponseCache("cpu")
    for request in b"a b c d a e".split():
        get_cache_status(cache, request, 10_000)
    assert [get_cache_status(cache, b"a", 10_000), get_cache_status(cache, b"b", 10_000)] == [
        "memory",
        "disk",
    ]


def test_the_disk_cache_stays_under_its_size_limit(monkeypatch):
    monkeypatch.setattr(response_cache, "DISK_BYTES", 500_000)
    cache = ResponseCache("cpu")
    for number in range(60):
        get_cache_status(cache, b"%02d" % number, 10_000)
    assert 0 < Store("layouts").get_size() <= 500_000


def test_a_truncated_entry_is_a_miss(cache_directory):
    get_cache_status(ResponseCache("cpu"), b"a")
    (stored,) = cache_directory.glob("layouts/*/reply.json")
    stored.write_bytes(b"aa")
    assert get_cache_status(ResponseCache("cpu"), b"a") == "miss"


def test_an_unwritable_cache_does_not_fail_the_request(cache_directory):
    (cache_directory / "layouts").write_text("a file, not a directory")
    assert get_cache_status(ResponseCache("cpu"), b"a") == "miss"
