import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.networks.generated import generate_ring
from tests.layout.library.measures import compute_min_distance
from thinkgraph.layout import LayoutCancelled, LayoutError, force_layout, layout_frames


def test_progress_counts_up_to_the_total_and_does_not_change_the_result():
    reports = []
    observed = force_layout(
        generate_ring(30), backend="cpu", progress=lambda *report: reports.append(report)
    )
    assert reports == [(done, 80) for done in range(0, 81, 8)]
    assert np.array_equal(
        observed.positions, force_layout(generate_ring(30), backend="cpu").positions
    )


@pytest.mark.parametrize("bool_type", [bool, np.bool_])
def test_progress_cancels_by_returning_false(bool_type):
    with pytest.raises(LayoutCancelled, match="after 3 of 80"):
        force_layout(generate_ring(1000), progress=lambda done, total: bool_type(done < 3))


def test_an_exception_from_progress_propagates():
    with pytest.raises(ZeroDivisionError):
        force_layout(generate_ring(30), progress=lambda done, total: total / done)


def test_frames_refuse_bad_input_at_the_call():
    with pytest.raises(LayoutError, match="unknown node"):
        layout_frames([(0, 5)], n=2)


@given(
    edges=st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), max_size=40),
    pins=st.sets(st.integers(0, 19), max_size=4),
    method=st.sampled_from(["auto", "cluster", "fr"]),
    dim=st.sampled_from([2, 3]),
)
def test_any_small_network_gets_distinct_positions_and_keeps_its_pins(edges, pins, method, dim):
    pinned = {node: [node, node % 3, 1][:dim] for node in pins}
    positions = force_layout(edges, 20, dim, method, backend="cpu", pinned=pinned).positions
    assert np.isfinite(positions).all()
    assert compute_min_distance(positions) > 0
    assert all(positions[node].tolist() == point for node, point in pinned.items())
