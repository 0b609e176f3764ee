import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import thinkgraph as tg
from tests.engine.helpers import (
    TIMEOUT_SECONDS,
    ConcurrencyCounter,
    create_barrier_node,
    get_script_output,
    raise_error,
    wait_until,
)
from thinkgraph.engine.scheduler import deadlock


def send_items(channel, items):
    with channel:
        for item in items:
            channel.put(item)


def test_a_node_that_waits_on_a_channel_releases_its_slot(graph, run_options):
    channel = tg.Channel(1)
    received = graph.add(list, channel)
    graph.add(send_items, channel, range(50))
    assert graph.run(**run_options)[received] == list(range(50))


def test_a_node_reacquires_a_slot_before_it_continues(graph):
    channel, counter = tg.Channel(10), ConcurrencyCounter(2)
    graph.map(lambda _: counter(channel.get()), range(8), priority=1)
    graph.add(send_items, channel, range(8))
    graph.run(workers=2)
    assert counter.max_count == 2


def test_a_channel_connects_two_graphs(graph):
    channel, reader = tg.Channel(2), tg.Graph()
    graph.add(send_items, channel, range(10))
    reader.add(sum, channel)
    handle = reader.start()
    graph.run()
    assert handle.wait(TIMEOUT_SECONDS)["sum"] == 45


@pytest.mark.parametrize(("when_full", "kept"), [("replace", [2, 3]), ("drop", [0, 1])])
def test_a_full_channel_replaces_or_drops(when_full, kept):
    with tg.Channel(2, when_full) as channel:
        delivered = [channel.put(item) for item in range(4)]
    assert list(channel) == kept
    assert delivered == [True, True] + [when_full == "replace"] * 2


def test_waiting_can_time_out_and_ends_when_the_channel_closes():
    channel = tg.Channel(1)
    with pytest.raises(TimeoutError):
        channel.get(timeout=0.01)
    channel.put(1)
    with pytest.raises(TimeoutError):
        channel.put(2, timeout=0.01)
    threading.Timer(0.01, channel.close).start()
    with pytest.raises(tg.ChannelClosed):
        channel.put(2, timeout=TIMEOUT_SECONDS)
    assert list(channel) == [1]


def test_readers_share_the_items_and_subscribers_each_get_all(graph):
    shared, broadcast = tg.Channel(2), tg.Channel(2)
    sharing = [graph.add(list, shared) for _ in range(3)]
    subscribed = [graph.add(list, broadcast.subscribe()) for _ in range(3)]
    broadcast.subscribe().close()
    graph.map(send_items, [shared, broadcast], range(20))
    run = graph.run(workers=2)
    assert sorted(item for node in sharing for item in run[node]) == list(range(20))
    assert [run[node] for node in subscribed] == [list(range(20))] * 3


def test_a_failure_wakes_a_node_that_waits_on_a_channel(graph, run_options):
    graph.add(tg.Channel().get)
    graph.add(raise_error)
    with pytest.raises(tg.NodeError, match="test error") as raised:
        graph.run(**run_options)
    assert not raised.value.others


def test_a_rendezvous_is_reusable_with_more_parties_than_workers(graph, run_options):
    barrier, log = tg.Rendezvous(12), []

    def stage():
        for step in range(2):
            log.append(step)
            barrier.wait(TIMEOUT_SECONDS)

    for _ in range(12):
        graph.add(stage)
    graph.run(**run_options)
    assert log == [0] * 12 + [1] * 12


def test_a_wait_that_timed_out_does_not_count_as_an_arrival():
    barrier = tg.Rendezvous(2)
    for _ in range(2):
        with pytest.raises(TimeoutError):
            barrier.wait(0.01)


def test_shared_state_lasts_for_a_run_or_for_the_graph(graph):
    def increase(item, *counters):
        for counter in counters:
            counter.update(lambda count: time.sleep(1e-4) or count + 1)

    graph_scoped, run_scoped = tg.Shared(0), graph.add(tg.Shared, 0)
    done = graph.map(increase, range(20), graph_scoped, run_scoped)
    assert [graph.run([run_scoped, done])[run_scoped].value for _ in range(2)] == [20, 20]
    with graph_scoped as count:
        assert count == 40


def test_a_stream_overlaps_its_runs_and_keeps_their_order(graph):
    wait_at_barrier = create_barrier_node(3)
    node = graph.add(
        lambda n: (wait_at_barrier(), time.sleep((2 - n % 3) / 100), n)[2], graph.input("n")
    )
    assert [run[node] for run in graph.stream(({"n": n} for n in range(3)), in_flight=3)] == [
        0,
        1,
        2,
    ]


def test_a_stream_reads_at_most_in_flight_inputs_ahead(graph):
    node, counter = graph.add(int, graph.input("n")), itertools.count()
    for run in graph.stream(({"n": n} for n in counter), in_flight=3):
        if run[node] == 10:
            break
    assert next(counter) <= 13


def test_a_stream_from_a_channel_yields_before_the_next_input(graph):
    node, requests = graph.add(lambda n: time.sleep(0.01) or n + 1, graph.input("n")), tg.Channel()
    requests.put({"n": 0})
    for run in graph.stream(requests):
        requests.put({"n": run[node]}) if run[node] < 3 else requests.close()
    assert run[node] == 3


def test_a_failure_ends_a_stream_in_order_and_cancels_later_runs(graph):
    stopped, wait_at_barrier = [], create_barrier_node(2)

    def step(n):
        if n:
            wait_at_barrier()
            raise_error() if n == 1 else stopped.append(wait_until(tg.cancelled))

    graph.add(step, graph.input("n"))
    stream = graph.stream({"n": n} for n in range(3))
    next(stream)
    with pytest.raises(tg.NodeError):
        next(stream)
    wait_until(lambda: stopped)


def produce_in_with(channel):
    with channel:
        raise_error(channel.put(1))


def produce_with_finally(channel):
    try:
        raise_error(channel.put(1))
    finally:
        channel.close()


@pytest.mark.parametrize(
    "produce", [produce_in_with, produce_with_finally, lambda c: raise_error(c.put(1))]
)
@pytest.mark.parametrize("keep_going", [False, True])
def test_a_consumer_does_not_finish_after_its_producer_fails(
    graph, run_options, produce, keep_going
):
    channel = graph.add(tg.Channel, 4)
    total = graph.add(sum, channel)
    graph.add(produce, channel)
    with pytest.raises(tg.NodeError, match="ValueError: test error") as raised:
        graph.run(keep_going=keep_going, timeout=TIMEOUT_SECONDS, **run_options)
    assert total not in raised.value.run


def test_closing_a_channel_while_handling_an_error_is_a_normal_close(graph):
    def produce(channel):
        try:
            raise_error(channel.put(1))
        except ValueError:
            channel.close()

    graph.add(produce, channel := tg.Channel())
    assert graph.run([total := graph.add(sum, channel), "produce"])[total] == 1


@pytest.mark.parametrize("is_skipped", [False, True])
def test_a_producer_is_unblocked_when_its_consumer_fails(graph, run_options, is_skipped):
    channel = tg.Channel(1)
    graph.add(send_items, channel, range(10))
    graph.add(lambda: raise_error(channel.get()), after=[graph.add(raise_error)] * is_skipped)
    with pytest.raises(tg.NodeError, match="test error") as raised:
        graph.run(keep_going=True, timeout=TIMEOUT_SECONDS, **run_options)
    assert type(raised.value.others[-1].__cause__) is tg.ChannelError


def test_the_other_readers_continue_when_one_fails(graph):
    channel = tg.Channel(1)
    graph.add(send_items, channel, range(50))
    items = graph.add(list, channel)
    graph.add(raise_error, channel)
    with pytest.raises(tg.NodeError) as raised:
        graph.run(keep_going=True, timeout=TIMEOUT_SECONDS)
    assert raised.value.run[items] == list(range(50))


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("transfer", [tg.Channel.get, lambda channel: channel.put(2)])
def test_a_node_is_not_retried_after_it_transferred_an_item(
    graph, run_options, transfer, is_nested
):
    attempts, channel = [], tg.Channel(8)
    channel.put(1)

    def fail_after_transfer(channel):
        attempts.append(len(attempts))
        if len(attempts) > 1:
            transfer(channel)
        raise OSError("test error")

    body = tg.Graph()
    body.add(fail_after_transfer, body.add(lambda channel: channel, body.input("channel")))
    graph.add(body if is_nested else fail_after_transfer, channel, retries=5)
    with pytest.raises(tg.NodeError, match=r"not retried, because .* lost or sent twice"):
        graph.run(**run_options)
    assert attempts == [0, 1]


def test_a_first_attempt_that_took_an_item_is_not_retried(graph, run_options):
    channel = tg.Channel(2)
    send_items(channel, [0, 1])
    graph.add(lambda channel, n: n / channel.get(), channel, graph.add(int), retries=1)
    with pytest.raises(tg.NodeError, match="not retried"):
        graph.run(**run_options)


def test_the_items_of_a_map_over_a_channel_are_retried(graph):
    channel, attempts = tg.Channel(2), itertools.count()
    send_items(channel, [4])
    node = graph.map(lambda item: item // next(attempts), channel, retries=1)
    assert graph.run()[node] == [4]


@pytest.fixture
def deadlock_checks(monkeypatch):
    """Shortens the interval between checks for a deadlock, and records each."""
    checks, check = [], deadlock.DeadlockDetector._check_deadlock
    monkeypatch.setattr(deadlock, "_CHECK_INTERVAL_SECONDS", 0.005)
    monkeypatch.setattr(
        deadlock.DeadlockDetector, "_check_deadlock", lambda *args: checks.append(check(*args))
    )
    return checks


def put_without_closing(channel, count=3):
    for item in range(count):
        channel.put(item)


@pytest.mark.usefixtures("deadlock_checks")
@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize(
    "add_reader",
    [
        lambda graph, channel: graph.add(sum, channel),
        lambda graph, channel: graph.map(abs, channel),
        lambda graph, channel: graph.add(tg.Channel.get, channel),
    ],
    ids=["unclosed", "unclosed under map", "reader returns early"],
)
def test_a_wait_that_nothing_can_end_fails(graph, run_options, add_reader, is_constant):
    channel = tg.Channel(1) if is_constant else graph.add(tg.Channel, 1)
    graph.add(put_without_closing, channel)
    add_reader(graph, channel)
    with pytest.raises(tg.NodeError, match="ChannelError: deadlock"):
        graph.run(timeout=TIMEOUT_SECONDS, **run_options)


def test_a_deadlock_ends_each_kind_of_run():
    code = """
        import asyncio, thinkgraph as tg
        from thinkgraph.engine.scheduler import deadlock
        deadlock._CHECK_INTERVAL_SECONDS = 0.005
        unused, barrier, unclosed = tg.Graph(), tg.Graph(), tg.Graph()
        unused.add(list, tg.Channel())
        barrier.add(tg.Rendezvous(2).wait)
        unclosed.add(tg.Channel.put, channel := unclosed.add(tg.Channel), 1)
        unclosed.add(list, channel)
        for run in (
            unused.run,
            lambda: barrier.start().wait(),
            lambda: unclosed.start().wait(20),
            lambda: list(unclosed.stream([{}] * 3)),
            lambda: asyncio.run(unclosed.run_async()),
        ):
            try:
                run()
            except tg.NodeError as error:
                print(type(error.__cause__).__name__)
    """
    assert get_script_output(code).split() == ["ChannelError"] * 5


@pytest.mark.parametrize("writer", ["creator", "new thread", "older thread", "other run"])
def test_a_run_waits_for_a_writer_outside_it(graph, deadlock_checks, writer):
    def write_late():
        wait_until(lambda: len(deadlock_checks) > 4)
        send_items(channel, [7])

    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        channel, other = tg.Channel(4), tg.Graph()
        other.add(write_late)
        start_writer = {
            "creator": int,
            "new thread": threading.Thread(target=write_late).start,
            "older thread": lambda: pool.submit(write_late),
            "other run": other.start,
        }[writer]
        graph.add(start_writer)
        graph.add(put_without_closing, channel, 1)
        items, handle = graph.add(list, channel), graph.start(timeout=TIMEOUT_SECONDS)
        if writer == "creator":
            write_late()
        assert handle.wait()[items] == [0, 7]


@pytest.mark.usefixtures("deadlock_checks")
@pytest.mark.parametrize(("wait_timeout", "node_timeout"), [(0.1, None), (None, 0.1)])
def test_a_wait_with_a_timeout_is_not_a_deadlock(graph, wait_timeout, node_timeout):
    channel = tg.Channel()
    graph.add(channel.put, 1)
    node = graph.add(
        lambda: [channel.get(), channel.get(wait_timeout)], timeout=node_timeout, on_error=type
    )
    assert graph.run()[node] is TimeoutError
