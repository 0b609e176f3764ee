import datetime as dt
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.blocks.listener import record_context
from thinkgraph.blocks import BlockError
from thinkgraph.blocks.catalog import plots
from thinkgraph.blocks.catalog.samples import sample_table
from thinkgraph.blocks.table import Table

PENGUINS = sample_table()
PLOT_BLOCKS = [
    plots.histogram,
    plots.bar_chart,
    plots.box_plot,
    plots.scatter_plot,
    plots.line_chart,
    plots.correlation,
]


def make_table(**columns):
    return Table(pl.DataFrame(columns))


def get_chart_rows(view):
    return pl.DataFrame(getattr(view, "spec", view)["data"]["values"], infer_schema_length=None)


@pytest.fixture(scope="module")
def large_table():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 200_000))
    y[123_456] = 50
    return make_table(x=x, y=y, group=rng.integers(0, 5_000, len(x)).astype(str))


@pytest.mark.parametrize("plot", PLOT_BLOCKS)
def test_a_large_table_gives_a_small_spec(plot, large_table):
    assert len(json.dumps(plot(large_table).spec)) < 500_000


@pytest.mark.parametrize("plot", PLOT_BLOCKS[:5])
def test_empty_table_raises(plot):
    with pytest.raises(BlockError, match="nothing to draw"):
        plot(Table(PENGUINS.frame.clear()))


VALUE_STRATEGIES = st.sampled_from(
    [
        (st.floats(), pl.Float64),
        (st.integers(-(2**63), 2**63 - 1), pl.Int64),
        (st.integers(0, 3), pl.UInt8),
        (st.decimals(-99, 99, places=2), pl.Decimal(10, 2)),
        (st.booleans(), pl.Boolean),
        (st.dates(), pl.Date),
        (st.datetimes(), pl.Datetime),
        (st.times(), pl.Time),
        (st.timedeltas(dt.timedelta(0), dt.timedelta(9)), pl.Duration),
        (st.sampled_from(["", "(other)", "(missing)", "a"]), pl.Categorical),
        (st.text(max_size=2), pl.String),
        (st.lists(st.integers(0, 1), max_size=2), pl.List(pl.Int8)),
    ]
)


def test_numbers_near_float_overflow_raise():
    with pytest.raises(BlockError, match='"a" has numbers beyond 1e300'):
        plots.histogram(make_table(a=[0.0, -1.79e308]), "a")


@given(st.data(), st.integers(1, 12))
def test_any_columns_give_a_chart_or_a_block_error(data, rows):
    def draw_column():
        cells, dtype = data.draw(VALUE_STRATEGIES)
        values = data.draw(st.lists(cells | st.none(), min_size=rows, max_size=rows))
        return pl.Series(values, dtype=dtype)

    table = make_table(a=draw_column(), b=draw_column(), c=draw_column())
    for draw in (
        lambda: plots.histogram(table, "a", "b"),
        lambda: plots.bar_chart(table, "a", "b", "median", "c"),
        lambda: plots.box_plot(table, "a", "b"),
        lambda: plots.scatter_plot(table, "a", "b", "c"),
        lambda: plots.line_chart(table, "a", ["b"], "c"),
        lambda: plots.correlation(table, ["a", "b"]),
    ):
        try:
            spec = draw().spec
        except BlockError:
            continue
        assert json.loads(json.dumps(spec, allow_nan=False))["data"]["values"]


@given(st.lists(st.integers(-5_000, 5_000), min_size=1), st.sampled_from([1, 10, 1000]))
def test_each_bin_counts_the_values_between_its_edges(numbers, divisor):
    values = np.array(numbers) / divisor
    bins = get_chart_rows(plots.histogram(make_table(x=values)))
    assert bins["rows"].sum() == len(values)
    for count, start, end in bins.select("rows", "start", "end").iter_rows():
        assert count == ((values >= round(start, 9)) & (values < round(end, 9))).sum()


def test_integers_and_days_get_one_bin_each():
    assert get_chart_rows(plots.histogram(PENGUINS, "year"))["rows"].to_list() == [110, 114, 120]
    days = make_table(day=[dt.date(2024, 1, 1 + n % 5) for n in range(10)])
    assert get_chart_rows(plots.histogram(days))["rows"].to_list() == [2] * 5


def test_rows_with_missing_values_are_reported():
    with record_context() as context:
        plots.scatter_plot(make_table(x=[1, None, 3, 4], y=[1, 2, float("inf"), 4.0][::-1]))
    assert 'missing value in "x" or "y": 1' in context.notes


def test_bars_show_the_statistic_in_descending_order():
    bars = get_chart_rows(plots.bar_chart(PENGUINS, "species", "body_mass_g", "max"))
    assert bars.rows() == [("Gentoo", 6300), ("Chinstrap", 4800), ("Adelie", 4775)]


def test_rare_values_are_pooled_and_missing_values_labelled():
    names = ["common"] * 5 + [None] * 2 + [f"rare {n}" for n in range(100)]
    bars = dict(get_chart_rows(plots.bar_chart(make_table(name=names))).rows())
    assert (len(bars), sum(bars.values())) == (30, len(names))
    assert (bars["common"], bars["(missing)"], bars["(other)"]) == (5, 2, 73)


def test_a_box_has_tukeys_whiskers_and_outliers():
    chart = plots.box_plot(make_table(x=[*range(1, 9), 100]))
    assert get_chart_rows(chart).select("low", "q1", "median", "q3", "high").row(0) == (
        1,
        3,
        5,
        7,
        8,
    )
    assert get_chart_rows(chart.spec["layer"][-1])["value"].to_list() == [100]


def test_binned_scatter_counts_every_row_and_keeps_an_outlier(large_table):
    cells = get_chart_rows(plots.scatter_plot(large_table, "x", "y", "group"))
    assert cells["rows"].sum() == large_table.frame.height
    assert cells.filter(pl.col("y") > 40)["rows"].to_list() == [1]


def test_downsampled_line_keeps_its_maximum_and_endpoints(large_table):
    points = get_chart_rows(plots.line_chart(large_table, y=["y"]))
    assert points.filter(y=50)["x"].to_list() == [123_457]
    assert (points["x"].is_sorted(), points["x"][0], points["x"][-1]) == (True, 1, 200_000)


def test_a_line_takes_the_mean_of_rows_at_one_x():
    points = get_chart_rows(plots.line_chart(make_table(x=[2, 1, 2], y=[1, 5, 3]), "x"))
    assert points.select("x", "y").rows() == [(1, 5), (2, 2)]


def test_datetimes_are_drawn_in_their_own_time_zone():
    noon = pl.Series([dt.datetime(1970, 1, 1, 12)]).dt.replace_time_zone("Asia/Tokyo")
    assert get_chart_rows(plots.line_chart(make_table(t=noon, y=[1])))["x"][0] == 12 * 3_600_000


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_correlation_uses_pairwise_complete_rows(method):
    rng = np.random.default_rng(0)
    a = rng.normal(size=300)
    b = np.exp(a + rng.normal(size=300))
    table = make_table(a=a + 1e9, b=np.where(a > 0.5, np.nan, b), constant=np.full(300, 0.1))
    complete_rows = table.frame.drop_nans()
    cells = get_chart_rows(plots.correlation(table, method=method))
    r = {(row, column): value for row, column, value in cells.rows()}
    expected = complete_rows.select(pl.corr("a", "b", method=method)).item()
    assert r["a", "b"] == r["b", "a"] == pytest.approx(expected, abs=1e-4)
    assert r["a", "constant"] is None


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plots.histogram(PENGUINS, "Year"), 'Did you mean "year"'),
        (lambda: plots.box_plot(PENGUINS, "sex"), '"sex" must be a number or date column'),
        (lambda: plots.scatter_plot(make_table(x=[1])), 'no number column left for "y"'),
        (lambda: plots.line_chart(PENGUINS, y=["year", "body_mass_g"], by="sex"), 'one "y"'),
    ],
)
def test_error_names_the_invalid_column(draw, message):
    with pytest.raises(BlockError, match=message):
        draw()
