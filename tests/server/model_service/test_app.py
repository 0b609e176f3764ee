import json

import httpx
import jsonschema_rs
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.blocks.models.synthetic_data import build_customer_table
from tests.server_process import start_server
from thinkgraph import blocks
from thinkgraph.server.model_service.openapi import describe_paths
from thinkgraph.server.model_service.rows import RequestError, RowPredictor

ROW = {"age": 40, "spend": 20.5, "visits": 3, "plan": "b", "member": True, "joined": "2022-03-04"}


@pytest.fixture(scope="module")
def model():
    table = blocks.formula(build_customer_table("tier"), "spend / (visits + 1)", "rate")
    return blocks.train(table, blocks.logistic_regression(), "tier", ignore=["name"])


@pytest.fixture(scope="module")
def client(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("served") / "tier.model")
    with (
        start_server("serve", "--model", path, "--token", "secret") as server,
        httpx.Client(
            base_url=server.origin, headers={"authorization": "Bearer secret"}, trust_env=False
        ) as client,
    ):
        yield client


def predict_rows(model, *rows):
    return json.loads(RowPredictor(model).answer_request(json.dumps({"rows": rows}).encode()))


@pytest.mark.parametrize("row_count", [0, 1, 300])
def test_results_equal_those_of_the_predict_block(client, model, row_count):
    frame = build_customer_table("tier", seed=1).frame.drop("tier").head(row_count)
    response = client.post("/predict", json={"rows": json.loads(frame.write_json())})
    expected = blocks.predict(model, frame).frame.drop(frame.columns).to_dicts()
    assert response.json() == {"rows": [pytest.approx(row) for row in expected]}


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("age", "old"),
        ("age", 1e300),
        ("age", [1]),
        ("age", True),
        ("age", "true"),
        ("spend", False),
        ("joined", True),
        ("member", 0.5),
        ("plan", {}),
        ("member", 7),
        ("joined", "2022-13-45"),
        ("joined", 5),
    ],
)
def test_a_bad_value_is_a_400_with_its_row_and_column(client, column, value):
    response = client.post("/predict", json={"rows": [ROW, ROW, ROW | {column: value}, ROW]})
    assert response.status_code == 400
    error = response.json()
    assert (error["row"], error["column"]) == (2, column)
    assert error["detail"].startswith(f'row 2, column "{column}": ')


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"{", "not valid JSON"),
        (b"[" * 200_000, "not valid JSON"),
        (b"[]", "must be"),
        (json.dumps({"rows": [ROW, 3]}), "row 1: 3 is not an object"),
        (json.dumps({"rows": [ROW]}).replace("visits", "visit"), 'Did you mean "visit"'),
    ],
    ids=["truncated", "nested", "list", "number", "misspelled"],
)
def test_a_malformed_request_is_a_400(client, body, message):
    response = client.post("/predict", content=body)
    assert response.status_code == 400
    assert message in response.json()["detail"]


def test_the_guard_and_the_size_limit_apply(client):
    def get_status(**headers):
        return client.post("/predict", json={"rows": [ROW]}, headers=headers).status_code

    assert get_status() == 200
    assert get_status(authorization="Bearer wrong") == 401
    assert get_status(origin="http://localhost:1") == 403
    assert client.post("/predict", content=bytes(129 * 2**20)).status_code == 413


def test_the_schema_describes_the_columns_and_the_response(client, model):
    operation = client.get("/openapi.json").json()["paths"]["/predict"]["post"]
    request = operation["requestBody"]["content"]["application/json"]
    assert set(request["schema"]["properties"]["rows"]["items"]["required"]) == set(ROW)
    assert jsonschema_rs.is_valid(request["schema"], request["example"])
    assert not jsonschema_rs.is_valid(request["schema"], {"rows": [ROW | {"age": "old"}]})
    schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
    assert jsonschema_rs.is_valid(schema, client.post("/predict", json=request["example"]).json())
    assert '"f"' in json.dumps(describe_paths(model, lists_values=True))
    assert '"f"' not in json.dumps(operation)


def test_other_spellings_give_the_same_result(model):
    respelled = {"AGE": "40", "Spend": 20.5, "visits": 3.0, "plan": " B", "member": "yes"}
    result = predict_rows(model, ROW, respelled | {"joined": "2022-03-04T01:00:00+01:00"})
    assert result == {"rows": [result["rows"][0]] * 2}
    assert "training lacked" in predict_rows(model, ROW | {"plan": "z"})["notes"][0]


def test_values_are_read_by_the_rules_of_the_training_file(tmp_path):
    lines = [f"{day + 13}/01/2024;{day},5 kg;{day * 3}\n" for day in range(15)]
    (tmp_path / "loads.csv").write_text(
        "day;mass;cost\n" + "".join(lines) + "30/01/2024;1,0 kg;2\n"
    )
    model = blocks.train(blocks.read_table(tmp_path / "loads.csv"), blocks.ridge(), "cost")
    rows = [
        {"day": "02/01/2024", "mass": "2500 g"},
        {"day": "2024-01-02", "mass": 2.5},
    ]
    expected = model.predict(pl.DataFrame(rows[:1]))[0]
    assert predict_rows(model, *rows)["rows"] == [{"prediction": pytest.approx(expected)}] * 2


@given(
    st.sampled_from(list(ROW)),
    st.lists(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
        max_size=3,
    ),
)
def test_any_value_gets_a_prediction_or_a_located_error(model, column, values):
    try:
        result = predict_rows(model, *(ROW | {column: value} for value in values))
    except RequestError as error:
        result = json.loads(error.encode_body())
    assert len(result["rows"]) == len(values) if "rows" in result else result["row"] < len(values)


def test_a_file_that_is_no_model_stops_the_command(cli, tmp_path):
    (path := tmp_path / "x.model").write_text("text")
    process = cli("serve", "--port", 0, "--model", path, timeout=60)
    assert (process.returncode, "not a thinkgraph model" in process.stderr) == (2, True)
