"""One step of a plan as a picklable callable for the engine."""

import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thinkgraph.blocks.errors import BlockError
from thinkgraph.flows.keys import hash_file
from thinkgraph.flows.node_context import NodeContext, activate_context
from thinkgraph.flows.plan import Step
from thinkgraph.flows.results import Outcome, Result, build_panels, describe_output, to_json_value
from thinkgraph.flows.trash import back_up_unless_generated


@dataclass
class Job:
    """Takes the outcomes of the step's parents, in their order, and returns its own.

    Args:
        step: The step to run.
        key: Its cache key.
        file_digests: The digests of the files that it reads, by param, as included in `key`.
        flow_directory: The directory whose `.trash` receives replaced files.
        workers: The run's limit on concurrent nodes, if it has one.
        preloads: Modules to import before the block starts.
    """

    step: Step
    key: str
    file_digests: dict[str, str]
    flow_directory: Path
    workers: int | None
    preloads: list[str]

    def __call__(self, *parents: Outcome) -> Outcome:
        start_time, ports = time.perf_counter(), self.step.block.outputs
        context = NodeContext(self.workers, self.preloads)
        with activate_context(context, self.preloads) as notes:
            values = self._run_block(dict(zip(self.step.parents, parents, strict=True)))
            outputs = {name: describe_output(ports[name], value) for name, value in values.items()}
            panels = {name: build_panels(value) for name, value in values.items()}
        result = Result(
            key=self.key,
            seconds=time.perf_counter() - start_time,
            notes=list(notes),
            printed=context.printed,
            curve=to_json_value(context.curve),
            outputs=outputs,
        )
        return Outcome(values, result, panels)

    def _run_block(self, parents: dict[str, Outcome]) -> dict[str, Any]:
        arguments = dict(self.step.params)
        for port, wires in self.step.wires.items():
            values = [parents[wire.node].values[wire.port] for wire in wires]
            arguments[port] = values if self.step.block.inputs[port].many else values[0]
        with ExitStack() as stack:
            for path in self.step.get_paths("write_path").values():
                path.parent.mkdir(parents=True, exist_ok=True)
                stack.enter_context(back_up_unless_generated(path, self.flow_directory))
            outputs = self.step.block.call(arguments)
        for param, path in self.step.get_paths("read_path").items():
            if hash_file(path) != self.file_digests[param]:
                raise BlockError(f"{path.name} changed during the run. Run again.")
        return outputs
