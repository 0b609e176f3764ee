import polars as pl
import pytest

from tests.blocks.listener import record_context
from thinkgraph.blocks import BlockError
from thinkgraph.blocks.catalog.learners import decision_tree, linear_regression
from thinkgraph.blocks.catalog.plots import decision_boundary
from thinkgraph.blocks.catalog.preparation import encode, scale
from thinkgraph.blocks.catalog.samples import sample_table
from thinkgraph.blocks.catalog.scoring import train
from thinkgraph.blocks.table import Table

GRID = pl.DataFrame({"a": [n % 10 * 10.0 for n in range(100)], "b": [n // 10 for n in range(100)]})


def test_regions_are_in_raw_units_after_scaling():
    table = scale(Table(GRID.with_columns(high=pl.col("a") > 45)))
    spec = decision_boundary(train(table, decision_tree(), "high"), table).spec
    regions = pl.DataFrame(spec["data"]["values"])
    assert regions.filter(value="true")["x"].min() == pytest.approx(45, abs=1)
    assert regions.filter(value="false")["x2"].max() == pytest.approx(45, abs=1)
    assert {point["value"] for point in spec["layer"][1]["data"]["values"]} == {"true", "false"}


def test_column_name_case_does_not_change_the_spec():
    frame = GRID.with_columns(high=pl.col("a") > 45)
    model = train(Table(frame), decision_tree(), "high")
    upper_case_chart = decision_boundary(model, Table(frame.rename(str.upper)))
    assert upper_case_chart.spec == decision_boundary(model, Table(frame)).spec


def test_regression_is_drawn_without_a_target_column():
    model = train(Table(GRID.with_columns(y=pl.col("a") * 2)), linear_regression(), "y")
    regions = pl.DataFrame(decision_boundary(model, Table(GRID)).spec["data"]["values"])
    assert (regions["value"] - regions["x"] - regions["x2"]).abs().max() < 7


def test_note_names_the_fixed_columns():
    table = encode(sample_table())
    with record_context() as context:
        decision_boundary(train(table, decision_tree(), "species"), table, y="body_mass_g")
    assert 'Fixed at the median or most frequent value: "' in context.notes


def test_axis_must_be_a_number_column_of_the_model():
    table = sample_table()
    with pytest.raises(BlockError, match='"island" is not among'):
        decision_boundary(train(table, decision_tree(), "species"), table, "island")
