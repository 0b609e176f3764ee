"""`thinkgraph run`"""

import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

from thinkgraph.blocks.errors import BlockError
from thinkgraph.cli.exits import EXIT_FAILURE, exit_with_error
from thinkgraph.cli.flow_options import BlockFiles, FlowFile, Overrides, parse_overrides
from thinkgraph.cli.terminal.progress import show_progress
from thinkgraph.flows.cache import ResultCache
from thinkgraph.flows.format import FlowError
from thinkgraph.flows.loading import load_flow
from thinkgraph.flows.path_policy import check_writable, get_file_identity
from thinkgraph.flows.plan import Plan
from thinkgraph.flows.printing import detach_stdout
from thinkgraph.flows.run import FlowRun, NodeReport, format_errors_by_node


def command(
    flow: FlowFile,
    overrides: Overrides = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Run every node, and store no result.")
    ] = False,
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The limit on concurrent nodes.")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run blocks on this Dask scheduler.")
    ] = None,
    trace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save a trace for Chrome or Perfetto.")
    ] = None,
    blocks: BlockFiles = None,
) -> None:
    """Run a flow and show its results. Only nodes that changed since the last run run again."""
    json_stream = detach_stdout() if as_json else None
    nodes: list[str] = []
    with ExitStack() as stack:
        try:
            plan, _ = load_flow(flow, parse_overrides(overrides), blocks or [])
            nodes = list(plan.parents)
            if plan.problems:
                raise FlowError(*plan.problems)
            if trace:
                _check_trace_file(trace, flow, plan)
            client = cluster and stack.enter_context(_connect_cluster(cluster))
        except FlowError as error:
            if json_stream:
                _print_json(_serialize_error(error, nodes), json_stream)
            exit_with_error(*error.problems)
        listener = stack.enter_context(show_progress(len(nodes)))
        cache = None if no_cache else ResultCache()
        run = FlowRun(plan, cache, workers=workers, executor=client or None, listener=listener)
        reports = run.run()
    if json_stream:
        _print_json(
            {"nodes": {node: _serialize_report(report) for node, report in reports.items()}},
            json_stream,
        )
    else:
        from thinkgraph.cli.terminal.results import show_results

        show_results(run, reports)
    try:
        if trace:
            run.timeline.save_trace(trace)
    except OSError as error:
        exit_with_error(f"cannot write {trace}: {error.strerror}.")
    _exit_if_failed(reports)


def _connect_cluster(address: str) -> Any:
    from thinkgraph.engine.executors.cluster import ClusterError, connect_cluster

    try:
        return connect_cluster(address)
    except ClusterError as error:
        raise FlowError(str(error)) from None


def _check_trace_file(path: Path, flow: Path, plan: Plan) -> None:
    steps = plan.steps.values()
    input_files = {
        get_file_identity(file) for step in steps for file in step.get_paths("read_path").values()
    }
    if get_file_identity(path) in input_files:
        raise FlowError(f"--trace would overwrite {path}, which the flow reads.")
    try:
        check_writable(path, flow)
    except BlockError as error:
        raise FlowError(f"--trace: {error}") from None


def _serialize_report(report: NodeReport) -> dict[str, Any]:
    fields: dict[str, Any] = {"state": report.state, "seconds": 0.0, "outputs": {}}
    if result := report.result:
        fields["seconds"] = round(result["seconds"], 4) if report.state == "done" else 0.0
        fields["outputs"] = {port: output["summary"] for port, output in result["outputs"].items()}
    texts = {"notes": result and result["notes"], "printed": result and result["printed"]}
    return fields | {name: text for name, text in {**texts, "error": report.error}.items() if text}


def _serialize_error(error: FlowError, nodes: list[str]) -> dict[str, Any]:
    errors = format_errors_by_node(error.problems)
    reports = {
        node: NodeReport("failed" if node in errors else "skipped", error=errors.get(node))
        for node in nodes
    }
    return {
        "nodes": {node: _serialize_report(report) for node, report in reports.items()},
        "error": str(error),
    }


def _print_json(document: dict[str, Any], json_stream: TextIO) -> None:
    print(json.dumps(document, indent=2), file=json_stream, flush=True)


def _exit_if_failed(reports: dict[str, NodeReport]) -> None:
    failed = {node: report for node, report in reports.items() if report.error}
    for report in failed.values():
        if report.traceback:
            print(report.traceback, file=sys.stderr)
    if failed:
        exit_with_error(
            *(f"{node}: {report.error}" for node, report in failed.items()), status=EXIT_FAILURE
        )
