"""The arguments that the commands on flows share."""

from pathlib import Path
from typing import Annotated

import typer

from thinkgraph.cli.exits import exit_with_error

FlowFile = Annotated[Path, typer.Argument(metavar="FLOW", help="A *.flow.json file.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NODE.PARAM=VALUE", help="Change a param. May be repeated."),
]
BlockFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--blocks",
        metavar="FILE.py",
        exists=True,
        dir_okay=False,
        help="Load your own blocks. May be repeated.",
    ),
]


def parse_overrides(options: list[str] | None) -> dict[str, object]:
    """Return the values of the `--set` options by "node.param". Exit if one has no "="."""
    from thinkgraph.flows.loading import CommandLineValue

    overrides: dict[str, object] = {}
    for option in options or []:
        key, equals, text = option.partition("=")
        if not equals:
            exit_with_error(f'--set takes NODE.PARAM=VALUE, not "{option}".')
        overrides[key] = CommandLineValue(text)
    return overrides
