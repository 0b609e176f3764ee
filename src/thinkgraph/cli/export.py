"""`thinkgraph export`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from thinkgraph.cli.exits import exit_with_error
from thinkgraph.cli.flow_options import BlockFiles, FlowFile, Overrides, parse_overrides


def command(
    flow: FlowFile,
    out: Annotated[
        Path | None,
        typer.Option("-o", "--out", metavar="SCRIPT.py", help="By default, standard output."),
    ] = None,
    overrides: Overrides = None,
    blocks: BlockFiles = None,
) -> None:
    """Write a flow as a Python script that calls the blocks and prints the same scores."""
    from thinkgraph.flows.export import export_script
    from thinkgraph.flows.format import FlowError
    from thinkgraph.flows.loading import load_flow
    from thinkgraph.flows.path_policy import get_file_identity
    from thinkgraph.table_io.atomic import replace_atomically

    if out and out.suffix.lower() != ".py":
        exit_with_error(f'the script\'s name must end in .py, and "{out.name}" does not.')
    try:
        plan, registry = load_flow(flow, parse_overrides(overrides), blocks or [])
        script = export_script(
            plan, flow.parent, registry.user_modules, out.parent if out else Path()
        )
    except FlowError as error:
        exit_with_error(*error.problems)
    if out is None:
        sys.stdout.buffer.write(script.encode())
        return
    if get_file_identity(out) in map(get_file_identity, registry.user_modules.values()):
        exit_with_error(f"{out} defines the flow's blocks. Give the script another name.")
    try:
        with replace_atomically(out) as temporary_path:
            temporary_path.write_text(script, encoding="utf-8")
    except OSError as error:
        exit_with_error(f"cannot write {out}: {error.strerror}.")
