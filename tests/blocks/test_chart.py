import datetime as dt
import json
from xml.etree import ElementTree

import polars as pl
import pytest

from thinkgraph.blocks import BlockError
from thinkgraph.blocks.catalog import clusters, plots
from thinkgraph.blocks.catalog.learners import logistic_regression
from thinkgraph.blocks.catalog.samples import sample_table
from thinkgraph.blocks.catalog.scoring import train
from thinkgraph.blocks.chart import build_inline_data
from thinkgraph.blocks.table import Table

X, Y, GROUP = 'a.b[0]\\" + x', "<b>y</b> & 'z'", "datum.value"
LABELS = ["__proto__", "constructor", '<script>"\\', "\x07bell"]
SPECIAL_TEXT_TABLE = Table(
    pl.DataFrame({X: [(n * 7 % 40) / 3 for n in range(40)], Y: [n / 7 for n in range(40)]})
    .with_columns(pl.Series(GROUP, LABELS * 10))
)  # fmt: skip
CHART_BUILDERS = {
    "histogram": lambda: plots.histogram(SPECIAL_TEXT_TABLE, X, GROUP),
    "bars": lambda: plots.bar_chart(SPECIAL_TEXT_TABLE, GROUP, X, by=GROUP),
    "boxes": lambda: plots.box_plot(SPECIAL_TEXT_TABLE, X, GROUP),
    "scatter": lambda: plots.scatter_plot(SPECIAL_TEXT_TABLE, X, Y, GROUP),
    "lines": lambda: plots.line_chart(SPECIAL_TEXT_TABLE, X, [Y], GROUP),
    "boundary": lambda: plots.decision_boundary(
        train(SPECIAL_TEXT_TABLE, logistic_regression(), GROUP), SPECIAL_TEXT_TABLE
    ),
    "silhouettes": lambda: clusters.silhouette(SPECIAL_TEXT_TABLE, GROUP).chart,
}


def render_texts(chart, directory):
    document = ElementTree.parse(plots.save_chart(chart, directory / "chart.svg"))
    return [element.text for element in document.iterfind(".//{*}text")]


@pytest.mark.parametrize("name", CHART_BUILDERS)
def test_special_characters_are_rendered_as_text(name, tmp_path, capfd):
    chart = CHART_BUILDERS[name]()
    texts = render_texts(chart, tmp_path)
    assert {chart.title, *LABELS[:3]} <= set(texts)
    assert capfd.readouterr().err == ""


def test_special_characters_label_a_correlation_matrix(tmp_path):
    assert render_texts(plots.correlation(SPECIAL_TEXT_TABLE), tmp_path).count(X) == 2


def test_a_dendrogram_draws_with_a_legend_of_its_clusters(tmp_path):
    assert {"C1", "C2", "C3"} <= set(
        render_texts(clusters.hierarchical(SPECIAL_TEXT_TABLE).chart, tmp_path)
    )


@pytest.mark.parametrize("name", CHART_BUILDERS)
def test_a_spec_is_strict_json_and_leaves_the_theme_to_the_page(name):
    text = json.dumps(CHART_BUILDERS[name]().spec, allow_nan=False)
    assert not any(key in text for key in ("background", "config", "labelColor", "titleColor"))


def test_suffix_is_case_insensitive(tmp_path):
    path = plots.save_chart(plots.histogram(sample_table()), tmp_path / "chart.PNG")
    assert path.read_bytes().startswith(b"\x89PNG")


def test_unsupported_format_raises_and_writes_nothing(tmp_path):
    with pytest.raises(BlockError, match=r"\.svg or \.png"):
        plots.histogram(sample_table()).save(tmp_path / "chart.jpg")
    assert not list(tmp_path.iterdir())


def test_inline_data_has_null_for_non_finite_values():
    rows = pl.DataFrame({"x": [float("nan"), float("inf")], "t": [dt.datetime(2024, 1, 2), None]})
    assert build_inline_data(rows)["values"] == [
        {"x": None, "t": "2024-01-02T00:00:00.000Z"},
        {"x": None, "t": None},
    ]
