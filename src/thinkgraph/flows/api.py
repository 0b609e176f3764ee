"""Run a flow from Python."""

import logging
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from thinkgraph.blocks.errors import format_suggestion
from thinkgraph.flows.cache import ResultCache
from thinkgraph.flows.format import FlowError, Problem
from thinkgraph.flows.loading import load_flow
from thinkgraph.flows.run import FlowRun


def run_flow(
    path: str | PathLike[str],
    *,
    params: Mapping[str, Any] | None = None,
    outputs: Iterable[str] | None = None,
    blocks: Iterable[str | PathLike[str]] = (),
    cache: bool = True,
    workers: int | None = None,
    executor: Any = None,
) -> dict[str, Any]:
    """Run a flow file.

    Args:
        path: The `*.flow.json` file.
        params: Values that replace the flow's, by "node.param".
        outputs: The nodes to run and return. By default, those that no other node depends on.
        blocks: Python files that define your own blocks.
        cache: Whether to reuse and store the results of nodes.
        workers: The maximum number of nodes that run concurrently.
        executor: Where blocks run, as for `Graph.run`.

    Returns:
        The values of `outputs`, by "node.port". A path cannot carry `notes`, so those of a node
        that writes a file go to the logger "thinkgraph".

    Raises:
        FlowError: The flow is invalid, or nodes failed.
    """
    plan, _ = load_flow(Path(path), params or {}, map(Path, blocks))
    if plan.problems:
        raise FlowError(*plan.problems)
    targets = plan.find_sinks() if outputs is None else list(outputs)
    for node in targets:
        if node not in plan.steps:
            raise FlowError(f'the flow runs no node "{node}".{format_suggestion(node, plan.steps)}')
    result_cache = ResultCache() if cache else None
    reports = FlowRun(plan, result_cache, targets, targets, workers, executor).run()
    for node, report in reports.items():
        if report.state == "done" and report.result and plan.steps[node].get_paths("write_path"):
            for text in report.result["notes"]:
                logging.getLogger("thinkgraph").warning("%s: %s", node, text)
    if failures := {node: report for node, report in reports.items() if report.error}:
        problems = (Problem(node, str(report.error)) for node, report in failures.items())
        raise FlowError(*problems) from next(iter(failures.values())).cause
    return {
        f"{node}.{port}": value for node in targets for port, value in reports[node].values.items()
    }
