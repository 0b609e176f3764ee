"""New values are converted to the training column's unit, or rejected."""

import polars as pl
import pytest

from thinkgraph.blocks import BlockError
from thinkgraph.blocks.table_adapter import cast_to_kind, convert_unit, read_frame


@pytest.fixture
def read_values(tmp_path):
    def read(values, like=None):
        path = tmp_path / "table.csv"
        path.write_text("id,size\n" + "".join(f"{i},{value}\n" for i, value in enumerate(values)))
        return read_frame(path, like=like)

    return read


CONVERSIONS = [
    (["5 kg", "6 kg"], ["5000 g", "300 g"], [5, 0.3]),
    (["5 kg", "6 kg"], ["7", "7.5"], [7, 7.5]),
    (["5 min", "6 min"], ["2 h", "1.5 h"], [120, 90]),
    (["$5", "$6"], ["USD 7", "USD 8"], [7, 8]),
    (["5", "6"], ["$7", "$8"], [7, 8]),
    (["5%", "6%"], ["0.5%", "0.25%"], [0.5, 0.25]),
    (["5%", "6%"], ["12", "0.5", "30"], [12, 0.5, 30]),
]


@pytest.mark.parametrize(("training", "values", "expected"), CONVERSIONS)
def test_values_are_converted_to_the_training_unit(read_values, training, values, expected):
    rules = read_values(training).rules
    assert read_values(values, rules).frame["size"].to_list() == expected
    independent = read_values(values)
    converted = convert_unit(independent.frame["size"], independent.rules["size"], rules["size"])
    assert converted.to_list() == expected


def test_each_value_is_converted_from_its_own_unit(read_values):
    rules, values = read_values(["5 kg", "6 kg"]).rules, ["5000g", "2 kg", "1 lb", "3"]
    expected = [5, 2, 0.45359237, 3]
    assert read_values(values, rules).frame["size"].to_list() == expected
    assert cast_to_kind(pl.Series(values), rules["size"]).to_list() == expected


@pytest.mark.parametrize(
    ("training", "values", "shown"),
    [
        (["$5", "$6"], ["€7", "€8"], "7"),
        (["5 kg", "6 kg"], ["7 km", "8 km"], "7 km"),
        (["5 °C", "6 °C"], ["70 °F", "80 °F"], "70 °F"),
        (["5%", "6%"], ["0.07", "0.08"], "0.07"),
        (["0.05", "0.06"], ["7%", "8%"], "7 ?%"),
        (["5", "6"], ["7000 g", "8000 g"], "7000 g"),
    ],
)
def test_an_inconvertible_value_is_named_with_its_column(read_values, training, values, shown):
    rules, independent = read_values(training).rules, read_values(values)
    for convert in [
        lambda: read_values(values, rules),
        lambda: cast_to_kind(pl.Series("size", values), rules["size"]),
        lambda: convert_unit(independent.frame["size"], independent.rules["size"], rules["size"]),
    ]:
        with pytest.raises(BlockError, match=f'(?=.*"size").*{shown}'):
            convert()


def test_percentages_and_fractions_in_one_column_are_rejected(read_values):
    with pytest.raises(BlockError, match=r'"size" .* 0\.12% or 12%'):
        read_values(["12%", "0.12", "30%", "0.3"])
