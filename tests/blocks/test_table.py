import subprocess
import sys

import polars as pl
import pytest

from thinkgraph.blocks import BlockError, Table

FRAME = pl.DataFrame({"n": [3, 1, None, 2], "word": ["c", "a", "z", "b"]})


def test_raw_rows_follow_every_row_selection():
    doubled = Table(FRAME).filter(pl.col("n") > 0).with_columns(n=pl.col("n") * 2)
    table = doubled.filter(pl.col("n") > 2).take(pl.Series([1, 0, 1]))
    assert table.frame.rows() == [(4, "b"), (6, "c"), (4, "b")]
    assert table.raw.rows() == [(2, "b"), (3, "c"), (2, "b")]
    assert table.row_ids.to_series().to_list() == [3, 0, 3]


def test_deriving_does_not_mutate_the_input():
    table = Table(FRAME)
    table.with_columns(more=pl.col("n").cum_sum()).filter(pl.col("n") > 1)
    assert table.summary() == {"rows": 4, "columns": {"n": "number", "word": "text"}}
    assert (table.steps, list(table.origins)) == ((), ["n", "word"])


@pytest.mark.parametrize(
    "use",
    [
        lambda table: table.column("Word"),
        lambda table: table.with_columns(x=pl.col("Word")),
        lambda table: table.filter(pl.col("Word") == "a"),
    ],
)
def test_an_unknown_column_gets_a_suggestion(use):
    with pytest.raises(BlockError, match=r'no column "Word" in the table\. Did you mean "word"'):
        use(Table(FRAME))


def test_an_expression_must_name_its_columns():
    with pytest.raises(BlockError, match="must name its columns"):
        Table(FRAME).with_columns(total=pl.sum_horizontal(pl.selectors.numeric()))


def test_importing_blocks_binds_numpy_in_polars():
    code = "import polars, thinkgraph.blocks, numpy; assert polars._dependencies.numpy is numpy"
    subprocess.run([sys.executable, "-c", code], check=True)
