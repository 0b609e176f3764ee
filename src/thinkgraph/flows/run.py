"""Compile a plan's uncached steps to a graph, run it, and report on each node."""

import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, cast

import thinkgraph as tg
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.registry import format_user_traceback
from thinkgraph.flows.cache import ResultCache
from thinkgraph.flows.format import Problem
from thinkgraph.flows.job import Job
from thinkgraph.flows.keys import CacheKeys
from thinkgraph.flows.plan import Plan, Step
from thinkgraph.flows.preloading import list_preloads, preload_modules
from thinkgraph.flows.printing import capture_stdout
from thinkgraph.flows.results import Outcome, Panels, Result

State = Literal["done", "cached", "failed", "skipped"]
Listener = Callable[[dict[str, Any]], object]


@dataclass
class NodeReport:
    """How one node ended. `values` is filled only for the nodes in `FlowRun.keep`."""

    state: State
    result: Result | None = None
    error: str | None = None
    traceback: str | None = None
    cause: BaseException | None = None
    panels: Panels | None = None
    values: dict[str, Any] = field(default_factory=dict)


@dataclass
class FlowRun:
    """One run of a flow. A failure skips what depends on it, and the other branches finish.

    Args:
        plan: The flow.
        cache: Where results are looked up and stored, if anywhere.
        targets: Run only these nodes and their ancestors.
        keep: The nodes whose reports include their values.
        workers: The maximum number of nodes that run concurrently.
        executor: Where blocks run. Those that use files always run in this process.
        listener: Receives each event as JSON, one at a time.
    """

    plan: Plan
    cache: ResultCache | None
    targets: Collection[str] | None = None
    keep: Collection[str] = ()
    workers: int | None = None
    executor: Any = None
    listener: Listener = lambda event: None

    def __post_init__(self) -> None:
        self.keys = CacheKeys(self.plan)
        self.nodes = self.plan.find_ancestors(
            self.plan.parents if self.targets is None else self.targets
        )
        self._reports: dict[str, NodeReport] = {}
        self._flow_ids: dict[tg.Node[Any], str] = {}
        self._listener_lock = threading.Lock()

    def run(self) -> dict[str, NodeReport]:
        """Return a report on each node, in the flow's order. Sets `timeline`, the engine's run."""
        selected = set(self.nodes)
        for node, message in format_errors_by_node(self.plan.problems + self.keys.problems).items():
            if node in selected:
                self._record_report(node, NodeReport("failed", error=message))
        steps = [self.plan.steps[node] for node in self.keys.by_node if node in selected]
        loaded = self._load_cached(steps)
        uncached = [step for step in steps if step.id not in loaded]
        with capture_stdout():
            self.timeline = self._run_graph(uncached, loaded)
        for node in self.nodes:
            if node not in self._reports:
                self._record_report(node, NodeReport("skipped"))
        return {node: self._reports[node] for node in self.nodes}

    def _load_cached(self, steps: list[Step]) -> dict[str, Outcome]:
        """Load cached results. Reverse order shows which values an uncached step requires."""
        if self.cache is None:
            return {}
        required_ports = {node: set(self.plan.steps[node].block.outputs) for node in self.keep}
        hits: dict[str, Outcome] = {}
        for step in reversed(steps):
            ports = required_ports.get(step.id, set())
            if outcome := self.cache.load(self.keys.by_node[step.id], ports):
                hits[step.id] = outcome
                continue
            for wire in (wire for wires in step.wires.values() for wire in wires):
                required_ports.setdefault(wire.node, set()).add(wire.port)
        for node, outcome in reversed(hits.items()):
            values = outcome.values if node in self.keep else {}
            self._record_report(node, NodeReport("cached", outcome.result, values=values))
        return hits

    def _run_graph(self, steps: list[Step], cached: dict[str, Outcome]) -> tg.Run:
        preloads = list_preloads(self.plan, steps)
        if self.executor is None:
            preload_modules(preloads)
            preloads = []
        graph = tg.Graph()
        graph_nodes = {node: graph.input(node) for node in cached}
        for step in steps:
            key, digests = self.keys.by_node[step.id], self.keys.contents[step.id]
            job = Job(step, key, digests, self.plan.directory, self.workers, preloads)
            parents = [graph_nodes[parent] for parent in step.parents]
            graph_nodes[step.id] = self._add_job(graph, job, parents)
        try:
            return graph.run(
                inputs=cached,
                workers=self.workers,
                executor=self.executor,
                keep_going=True,
                on_event=self._handle_event,
            )
        except tg.NodeError as error:
            return cast(tg.Run, error.run)

    def _add_job(self, graph: tg.Graph, job: Job, parents: list[tg.Node[Any]]) -> tg.Node[Any]:
        step, add_local = job.step, partial(graph.add, executor="threads")
        added: list[tg.Node[Any]]
        if self.executor is None or step.get_paths("read_path") or step.get_paths("write_path"):
            added = [add_local(partial(self._run_locally, job), *parents, name=step.id)]
        else:
            added = [graph.add(job, *parents, name=step.id)]
            if self.cache is None and step.id not in self.keep:
                name = f"{step.id} (describe)"
                added.append(graph.add(Outcome.without_values, added[0], name=name))
            store = partial(self._store_outcome, step)
            added.append(add_local(store, added[-1], name=f"{step.id} (fetch)"))
        self._flow_ids.update(dict.fromkeys(added, step.id))
        return added[0]

    def _run_locally(self, job: Job, *parents: Outcome) -> Outcome:
        outcome = job(*parents)
        self._store_outcome(job.step, outcome)
        return outcome

    def _store_outcome(self, step: Step, outcome: Outcome) -> None:
        if self.cache:
            self.cache.save(outcome, list(step.get_paths("write_path").values()))
        values = outcome.values if step.id in self.keep else {}
        self._record_report(
            step.id, NodeReport("done", outcome.result, panels=outcome.panels, values=values)
        )

    def _handle_event(self, event: tg.Event) -> None:
        node = None if event.nested else self._flow_ids.get(event.node)
        if node is None or node in self._reports:
            return
        if event.kind == "started" and event.node.name == node:
            self._emit_event("node", node, state="running")
        elif event.kind == "progress" and "printed" in event.extra:
            self._emit_event("printed", node, text=event.extra["printed"])
        elif event.kind == "progress":
            curve = event.extra.get("curve", [])
            self._emit_event(
                "progress", node, fraction=event.fraction, message=event.message, curve=curve
            )
        elif event.kind == "failed" and event.error:
            self._record_report(node, _describe_failure(self.plan.steps[node], event.error))
        elif event.kind == "skipped":
            self._record_report(node, NodeReport("skipped"))

    def _record_report(self, node: str, report: NodeReport) -> None:
        self._reports[node] = report
        details = {"result": report.result, "error": report.error, "traceback": report.traceback}
        present = {name: value for name, value in details.items() if value}
        self._emit_event("node", node, state=report.state, **present)

    def _emit_event(self, kind: str, node: str, **details: Any) -> None:
        with self._listener_lock:
            self.listener({"type": kind, "node": node, "time": time.time(), **details})


def format_errors_by_node(problems: list[Problem]) -> dict[str, str]:
    """Group the messages of `problems` by node, one per line."""
    messages: dict[str, list[str]] = {}
    for problem in problems:
        messages.setdefault(problem.node or "", []).append(problem.message)
    return {node: "\n".join(lines) for node, lines in messages.items()}


def _describe_failure(step: Step, error: BaseException) -> NodeReport:
    if isinstance(error, BlockError):
        return NodeReport("failed", error=str(error), cause=error)
    if isinstance(error, MemoryError):
        return NodeReport("failed", error="there is not enough memory for this block.", cause=error)
    if isinstance(error, OSError) and step.block.is_built_in:
        for path in step.get_paths("write_path").values():
            message = f"cannot write {path}: {error.strerror or error}."
            return NodeReport("failed", error=message, cause=error)
    text = f"{type(error).__name__}: {error}"
    if step.block.is_built_in:
        message = f"this block failed on an input that it does not handle ({type(error).__name__})."
        return NodeReport("failed", error=message, traceback=text, cause=error)
    return NodeReport("failed", error=text, traceback=format_user_traceback(error), cause=error)
