"""A churn model from a messy spreadsheet, applied to next month's file."""

import json
import pickle

import polars as pl
import pytest
from xlsxwriter import Workbook

from tests.blocks.models.synthetic_data import build_customer_table
from tests.flows.building import make_node, save_flow

NEXT_MONTH = build_customer_table(rows=200, seed=1).frame.filter(
    pl.col("joined").dt.day() <= 12, pl.col("spend").is_not_null()
)


def format_as_spreadsheet(frame):
    """Decimal commas, a currency, day-first dates, missing markers and inconsistent case."""
    return frame.select(
        Customer=pl.int_range(pl.len()).cast(pl.String).str.zfill(5),
        Age=pl.col("age").round().cast(pl.Int64).cast(pl.String),
        Fee=pl.format("{} €", pl.col("spend").round(2)).str.replace(".", ",", literal=True),
        Plan=pl.format("Plan {}", "plan"),
        Member=pl.col("member").replace_strict({True: "Yes", False: "no"}, default=None),
        Joined=pl.col("joined").dt.to_string("%d/%m/%Y"),
        Churned=pl.col("left").replace_strict({True: "yes", False: "no"}),
    ).fill_null("n/a")


@pytest.fixture(scope="module")
def directory(tmp_path_factory, cli):
    directory = tmp_path_factory.mktemp("churn")
    rows = format_as_spreadsheet(build_customer_table(rows=400).frame)
    with Workbook(directory / "march.xlsx") as book:
        sheet = book.add_worksheet()
        for index, cells in enumerate([["Customers, March"], [], rows.columns, *rows.rows()]):
            sheet.write_row(index, 0, cells)
    april = format_as_spreadsheet(NEXT_MONTH).drop("Churned").with_columns(Note=pl.lit("=new"))
    april = april.with_columns(pl.col("Plan").str.to_uppercase())
    april.select(april.columns[::-1]).write_csv(directory / "april.csv", separator=";")
    flow = save_flow(
        directory,
        make_node("data", "read_table", path="march.xlsx"),
        make_node(
            "ratio", "formula", {"table": "data.table"}, expression="Fee / Age", name="ratio"
        ),
        make_node("filled", "impute", {"table": "ratio.table"}),
        make_node("coded", "encode", {"table": "filled.table"}),
        make_node("learner", "gradient_boosting"),
        make_node(
            "model",
            "train",
            {"table": "coded.table", "learner": "learner.learner"},
            target="Churned",
        ),
        make_node("save", "save_model", {"model": "model.model"}, path="churn.model"),
        make_node("april", "read_table", path="april.csv"),
        make_node("predicted", "predict", {"model": "model.model", "table": "april.table"}),
        make_node("write", "write_table", {"table": "predicted.table"}, path="in_flow.csv"),
    )
    result = cli("run", flow, "--json", "--no-cache")
    assert result.returncode == 0, result.stdout
    assert (
        "Customer" not in json.loads(result.stdout)["nodes"]["model"]["outputs"]["model"]["inputs"]
    )
    return directory


def test_a_saved_model_predicts_a_raw_file_as_the_flow_does(directory, cli):
    result = cli("predict", "churn.model", "april.csv", "-o", "out.csv", cwd=directory)
    assert result.returncode == 0, result.stderr
    actual, in_flow = (
        pl.read_csv(directory / n, infer_schema=False) for n in ("out.csv", "in_flow.csv")
    )
    assert actual.equals(in_flow)
    assert actual["Customer"][1] == "00001"
    assert actual["Joined"].str.to_date().equals(NEXT_MONTH["joined"])
    assert ((actual["prediction"] == "yes") == NEXT_MONTH["left"]).mean() > 0.85


def test_without_a_file_to_write_it_prints_csv(directory, cli):
    printed = cli("predict", "churn.model", "march.xlsx", cwd=directory).stdout
    assert pl.read_csv(printed.encode())["prediction"].count() == 400


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["churn.model", "short.csv"], 'needs the columns "Fee", "Member"'),
        (["churn.model", "dollars.csv"], '"Fee" should hold a number in "€", but has "$5"'),
        (["churn.model", "no_fee.csv"], '"Fee" is missing in every row'),
        (["other.pkl", "april.csv"], "not a thinkgraph model"),
        (["churn.model", "april.csv", "-o", "april.csv"], "is one of the inputs"),
    ],
)
def test_invalid_input_is_reported(directory, cli, arguments, message):
    (directory / "short.csv").write_text("Age,Plan,Joined\n40,Plan a,01/02/2024\n")
    header = "Age;Plan;Member;Joined;Fee\n"
    (directory / "dollars.csv").write_text(header + "40;Plan a;no;01/02/2024;$5\n" * 2)
    (directory / "no_fee.csv").write_text(header + "40;Plan a;no;01/02/2024;\n" * 12)
    (directory / "other.pkl").write_bytes(pickle.dumps([]))
    result = cli("predict", *arguments, cwd=directory)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_options_override_the_training_files_conventions_on_stdin(directory, cli):
    text = "Age,Plan,Member,Joined,Fee\n40,Plan a,no,01/02/2024,1.250 €\n"
    options = ["--date-order", "month first", "--decimal", "."]
    result = cli("predict", "churn.model", "-", *options, cwd=directory, input=text)
    assert "2024-01-02,1.25," in result.stdout
