import json
from base64 import b64decode
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

from thinkgraph.layout import Network, NetworkError
from thinkgraph.layout.viewer.scene import build_scene

COLUMNS = {"Title": ["A", None], "score": [float("nan"), 1.5], "x": [0, 0]}
NETWORK = Network(["a", 2], np.array([[1, 0]]), COLUMNS)
FLAT = np.array([[1, 2], [3, 4]], np.float32)


def test_a_scene_is_strict_json_with_communities_and_three_coordinates():
    scene = json.loads(json.dumps(build_scene(NETWORK, FLAT), allow_nan=False))
    assert np.frombuffer(b64decode(scene["positions"]), "<f4").tolist() == [1, 2, 0, 3, 4, 0]
    assert np.frombuffer(b64decode(scene["edges"]), "<u4").tolist() == [1, 0]
    assert {each["name"]: each["values"] for each in scene["attributes"]} == {
        "Title": ["A", None],
        "score": [None, 1.5],
        "x": [0, 0],
        "community": [1, 1],
    }
    assert (scene["color"], scene["size"], scene["label"]) == ("community", "degree", "Title")


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"color": "topic"}, "no node attribute 'topic'. There are: 'Title', 'score', 'x'"),
        ({"size": "title"}, "Title cannot size the nodes"),
    ],
)
def test_a_bad_choice_of_attribute_is_named(choice, message):
    with pytest.raises(NetworkError, match=message):
        build_scene(NETWORK, FLAT, **choice)


def describe_column(name, values):
    network = Network(list(range(len(values))), np.array([[0, 1]]), {name: values})
    return build_scene(network, np.zeros((len(values), 2)))


@pytest.mark.parametrize("name", ["degree", "Degree"])
def test_a_text_column_named_degree_is_kept_beside_the_counted_one(name):
    scene = describe_column(name, ["PhD", "MSc"])
    assert scene["attributes"][0] == {"name": name, "values": ["PhD", "MSc"]}
    assert scene["size"] == {"degree": "degree (edges)", "Degree": "degree"}[name]


@pytest.mark.parametrize(
    ("values", "days"),
    [
        (["1970-01-02", None], [1, None]),
        (["02/01/1970", "31/01/1970"], [1, 30]),
        ([date(1970, 1, 2), date(1970, 1, 3)], [1, 2]),
        ([datetime(1970, 1, 2, 12), datetime(1970, 1, 3)], [1.5, 2]),
        (["Jan 2, 1970", "Jan 3, 1970"], [1, 2]),
        ([864_000_000, 864_086_400], [10_000, 10_001]),
    ],
)
def test_dates_get_times(values, days):
    times = describe_column("created_at", values)["attributes"][0]["times"]
    assert [time and time / 86_400_000 for time in times] == days


def test_ambiguous_dates_get_a_note_and_long_integers_stay_exact():
    column = describe_column("day", ["01/02/2020", "03/04/2020"])["attributes"][0]
    assert ("times" in column, "day first or month first" in column["note"]) == (False, True)
    assert describe_column("key", [2**53 + 1, 1])["attributes"][0]["values"][0] == str(2**53 + 1)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("date", [20230101, None]),
        ("month", ["2023-01", None]),
        ("createdAt", [1_672_531_200, 0]),
        ("timestamp", [1_672_531_200 * 10**6, None]),
        ("timestamp", [1_672_531_200 * 10**9, None]),
        ("timestamp", [str(1_672_531_200 * 10**9), None]),
        ("joined", [pd.Timestamp("2023-01-01"), pd.NaT]),
        ("joined", list(np.array(["2023-01-01", "NaT"], "datetime64[ns]"))),
    ],
)
def test_other_date_representations_get_times(name, values):
    assert describe_column(name, values)["attributes"][0]["times"] == [1_672_531_200_000, None]


@pytest.mark.parametrize("name", ["candidate_id", "lifetime_value", "runtime", "sum_at_risk"])
def test_large_numbers_are_not_times_if_the_name_only_contains_a_time_word(name):
    assert "times" not in describe_column(name, [4 * 10**8, 9 * 10**8])["attributes"][0]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("age", [30, "n/a"], [30, None]),
        ("age", [30, pd.NA], [30, None]),
        ("weight", ["2.5", "n/a"], [2.5, None]),
        ("weight", ["light", "2"], ["light", "2"]),
        ("code", ["007", "12"], ["007", "12"]),
    ],
)
def test_numbers_stay_numeric_beside_missing_values(name, values, expected):
    assert describe_column(name, values)["attributes"][0]["values"] == expected
