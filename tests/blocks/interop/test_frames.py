from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tests.blocks.models.synthetic_data import build_customer_table
from thinkgraph import blocks
from thinkgraph.blocks import BlockError, Model, Table, block
from thinkgraph.blocks.interop.frames import convert_frame

CONVERTERS = {
    "polars": lambda frame: frame,
    "lazy": pl.DataFrame.lazy,
    "arrow": pl.DataFrame.to_arrow,
    "pandas": pl.DataFrame.to_pandas,
    "pandas of objects": lambda frame: frame.to_pandas().astype(object),
    "nullable pandas": lambda frame: frame.to_pandas().convert_dtypes(),
    "pandas on arrow": lambda frame: frame.to_pandas(use_pyarrow_extension_array=True),
}


@pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)
def test_a_frame_trains_and_predicts_as_its_table_does(convert):
    table, new_table = build_customer_table("tier"), build_customer_table("tier", rows=40, seed=1)
    expected = blocks.predict(blocks.train(table, blocks.logistic_regression(), "tier"), new_table)
    model = blocks.train(convert(table.frame), blocks.logistic_regression(), "tier")
    rows = convert(new_table.frame.drop("tier"))
    assert model.predict(rows).tolist() == expected.frame["prediction"].to_list()
    probabilities = expected.frame.select("^probability_.*$").to_numpy()
    assert model.predict_proba(rows) == pytest.approx(probabilities, abs=1e-6)


def test_pandas_types_get_their_kinds():
    frame = pd.DataFrame(
        {
            0: [1.5, np.nan],
            "code": pd.Categorical([7, None]),
            "bin": pd.cut([1, 9], [0, 5, 10]),
            "mixed": [1, "a"],
            "money": [Decimal("1.25"), None],
            "duration": pd.to_timedelta([90, None], "s"),
            "month": pd.period_range("2024-01", periods=2, freq="M"),
            "day": [date(2024, 1, 2), pd.NaT],
        },
        index=pd.Index([10, 20], name="id"),
    )
    converted = convert_frame(frame)
    assert converted.columns == ["id", *map(str, frame.columns)]
    assert converted.rows() == [
        (10, 1.5, "7", "(0, 5]", "1", 1.25, 90.0, date(2024, 1, 1), date(2024, 1, 2)),
        (20, None, None, "(5, 10]", "a", None, None, date(2024, 2, 1), None),
    ]
    assert Table(converted).kinds["code"] == "category"


def test_a_table_does_not_share_memory_with_a_pandas_frame():
    frame = pd.DataFrame({"x": [1.0, 2.0]}, index=[5, 3])
    table = blocks.sort_rows(frame, ["x"])
    frame.iloc[0, 0] = 9.0
    assert table.frame.to_dict(as_series=False) == {"x": [1.0, 2.0]}


def test_frames_go_into_lists_keywords_and_own_blocks():
    @block
    def add_total(rows: pl.DataFrame) -> Table:
        return rows.with_columns(total=pl.sum("x")).to_pandas()

    stacked = blocks.stack(tables=[pd.DataFrame({"x": [1]}), pa.table({"x": [2]})])
    assert add_total(stacked).frame["total"].to_list() == [3, 3]
    assert add_total(pd.DataFrame({"x": [5]})).frame["total"].to_list() == [5]


def test_what_is_no_table_is_refused_by_name():
    with pytest.raises(TypeError, match=r'profile, argument "table": expected .* not str'):
        blocks.profile("customers.csv")
    with pytest.raises(BlockError, match='several columns named "a"'):
        blocks.profile(pd.DataFrame([[1, 2]], columns=["a", "a"]))


def test_model_methods_take_dicts_and_string_paths(tmp_path):
    table = build_customer_table("value")
    model = blocks.train(table, blocks.ridge(), "value")
    model.save(str(tmp_path / "value.model"))
    loaded = Model.load(str(tmp_path / "value.model"))
    assert loaded.predict(table.frame.head(3).to_dicts()) == pytest.approx(model.predict(table)[:3])
    with pytest.raises(BlockError, match="no class probabilities"):
        model.predict_proba(table)
    with pytest.raises(BlockError, match='needs the column "age"'):
        model.predict(table.frame.drop("age"))


@pytest.mark.parametrize(
    ("offset", "expected_hour"), [("+09:00", 6), ("-03:00", 6), ("Z", 6), ("+05:30", 0)]
)
def test_a_fixed_offset_keeps_its_local_time_or_warns(offset, expected_hour, caplog):
    times = pd.to_datetime([f"2024-01-08T06:00{offset}"])
    converted = convert_frame(pd.DataFrame({"time": times}))["time"]
    assert converted[0] == times[0]
    assert converted.dt.hour()[0] == expected_hour
    assert ("converted to UTC" in caplog.text) == (offset == "+05:30")
