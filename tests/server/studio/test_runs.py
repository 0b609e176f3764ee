import io
from functools import partial

import polars as pl
import psutil
import pytest

from tests.flows.building import make_arithmetic_nodes, make_flow, make_node, save_blocks
from tests.server.studio.conftest import StudioClient


def get_states(final_events):
    return {name: event["state"] for name, event in final_events.items()}


def build_chain(block, value, **params):
    return [
        make_node("start", "number", value=value),
        make_node("middle", block, {"a": "start.value"}, **params),
        make_node("end", "add", {"a": "middle.value", "b": "start.value"}),
    ]


def get_status(studio, nodes):
    return studio.api.post("/status", json={"flow": make_flow(*nodes)}).json()


def test_a_result_is_found_by_its_key_until_a_param_changes(studio):
    nodes = make_arithmetic_nodes()
    result = studio.run(*nodes)["product"]["result"]
    assert result["outputs"]["value"]["headline"] == "15"
    assert get_status(studio, nodes)["nodes"]["product"] == {"key": result["key"], "result": result}
    nodes[0]["params"]["value"] = 4
    changed = get_status(studio, nodes)["nodes"]
    assert [bool(entry["result"]) for entry in changed.values()] == [False, True, False, False]


def test_a_flow_with_a_problem_runs_its_valid_nodes(studio):
    nodes = build_chain("unknown_block", 10)
    assert [problem["node"] for problem in get_status(studio, nodes)["problems"]] == ["middle"]
    assert get_states(studio.run(*nodes)) == {"start": "done", "middle": "failed", "end": "skipped"}


def test_stop_interrupts_native_code_and_keeps_finished_results(studio):
    nodes = build_chain("hang", 11)
    with studio.subscribe() as events:
        run = studio.start_run(*nodes)
        worker = int(next(e for e in events if e["type"] == "printed" and e["run"] == run)["text"])
        queued = studio.start_run(*make_arithmetic_nodes())
        studio.api.post(f"/runs/{queued}/stop")
        assert next(e for e in events if e.get("run") == queued)["state"] == "stopped"
    studio.api.post(f"/runs/{run}/stop")
    assert get_states(studio.wait_for_run(run)) == {
        "start": "done",
        "middle": "skipped",
        "end": "skipped",
    }
    assert not psutil.pid_exists(worker)
    assert get_states(studio.run(*nodes, targets=["start"])) == {"start": "cached"}


@pytest.mark.parametrize(("signal_name", "cause"), [("SIGSEGV", "crashed"), ("SIGKILL", "memory")])
def test_a_crash_fails_the_running_node_and_later_runs_succeed(studio, signal_name, cause):
    final_events = studio.run(*build_chain("crash", 12, signal_name=signal_name))
    assert cause in final_events["middle"]["error"]
    assert final_events["end"]["state"] == "skipped"
    assert studio.run(*make_arithmetic_nodes())["product"]["result"]


def test_a_table_is_paged_sorted_summarised_and_downloaded(studio):
    table = pl.DataFrame({"n": range(5000), "big": 2**60, "missing": float("nan")})
    table.write_parquet(studio.directory / "t.parquet")
    result = studio.run(make_node("data", "read_table", path="t.parquet"))["data"]["result"]
    route = f"/results/{result['key']}/table"
    page = studio.api.get(f"{route}/rows?offset=4998&limit=10").json()
    assert page["total"] == 5000
    assert page["rows"] == [[n, str(2**60), None] for n in (4998, 4999)]
    assert (
        studio.api.get(f"{route}/rows?sort=n&descending=true&offset=1").json()["rows"][0][0] == 4998
    )
    assert studio.api.get(f"{route}/columns").json()["columns"][0]["high"] == 4999
    assert studio.api.get(route).json()["panels"][0]["kind"] == "table"
    saved = studio.api.get(f"{route}/download?format=.csv").content
    assert pl.read_csv(io.BytesIO(saved))["n"].equals(table["n"])
    for invalid_route in ("rows?limit=5000", "rows?sort=x", "download?format=.py", "scene"):
        assert studio.api.get(f"{route}/{invalid_route}").status_code == 422
    assert studio.api.get(f"/results/{'0' * 40}/table/rows").status_code == 404


def test_the_users_blocks_reload_when_they_or_their_helpers_change(tmp_path):
    source = "from rates import RATE\n@block\ndef rate() -> Number:\n    return RATE * {}\n"
    helper = tmp_path / "rates.py"
    helper.write_text("RATE = 1")
    with StudioClient(
        tmp_path / "workspace", "--blocks", save_blocks(tmp_path, source.format(1))
    ) as studio:

        def get_value():
            result = studio.run(make_node("a", "rate"))["a"]["result"]
            assert (
                get_status(studio, [make_node("a", "rate")])["nodes"]["a"]["key"] == result["key"]
            )
            return result["outputs"]["value"]["summary"]

        assert get_value() == 1
        save_blocks(tmp_path, source.format(2))
        assert get_value() == 2
        helper.write_text("RATE = (")
        assert "SyntaxError" in studio.api.get("/blocks").json()["errors"][0]
        helper.write_text("RATE = 5")
        assert get_value() == 10


@pytest.mark.parametrize("end", ["terminate", "kill"])
def test_the_worker_exits_with_the_studio_and_imports_nothing_from_the_workspace(
    tmp_path, end, wait_until
):
    (tmp_path / "json.py").write_text("raise SystemExit(9)")
    with StudioClient(".", cwd=tmp_path) as studio:
        assert studio.run(*make_arithmetic_nodes())["product"]["state"] == "done"
        [worker] = psutil.Process(studio.process.pid).children()
        getattr(studio.process, end)()
        wait_until(lambda: has_exited(worker))


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_editing_a_module_that_a_block_imports_in_its_body_changes_the_result(tmp_path, wait_until):
    source = """
        @block
        def get_rate() -> Number:
            import rates
            return rates.RATE
        """
    helper, rate = tmp_path / "rates.py", make_node("rate", "get_rate")
    helper.write_text("RATE = 1")
    with StudioClient(tmp_path / "workspace", "--blocks", save_blocks(tmp_path, source)) as studio:
        for value in (1, 20, 300):
            helper.write_text(f"RATE = {value}")
            with studio.subscribe():
                status = partial(studio.api.post, "/status", json={"flow": make_flow(rate)})
                wait_until(lambda: not status().json()["nodes"]["rate"]["result"])  # noqa: B023
            assert studio.run(rate)["rate"]["result"]["outputs"]["value"]["summary"] == value
