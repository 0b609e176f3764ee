"""The `thinkgraph` command. Each subcommand is the function `command` in the module of its name."""

import atexit
import gc
import sys
from importlib import import_module
from io import TextIOWrapper

COMMANDS = {
    "studio": "Open the node editor in a browser.",
    "watch": "Run a script and show its graphs live in a browser.",
    "run": "Run a flow and show its results.",
    "export": "Write a flow as a Python script.",
    "predict": "Apply a saved model to a file.",
    "layout": "Compute positions for a network.",
    "view": "Show a network in 3D.",
    "serve": "Serve layouts over HTTP.",
    "doctor": "Show what works on this machine, and why the rest does not.",
}


def _names_trace(arguments: list[str]) -> bool:
    """Return whether the first file in the `arguments` of `watch` is a trace."""
    files = (each for each in arguments[2:] if not (each.startswith("-") or each.isdecimal()))
    return next(files, "").lower().endswith(".json")


def main() -> None:
    """Run the command that the arguments name, importing no other."""
    # Modules are never garbage, and scanning them at import and exit takes 10% of a run.
    gc.disable()
    atexit.register(gc.freeze)

    import typer

    if isinstance(sys.stdout, TextIOWrapper):
        # A pipe on Windows has a legacy encoding. An unencodable name must not fail the command.
        sys.stdout.reconfigure(errors="replace")
    app = typer.Typer(
        help="Build a graph, run it, see it.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )

    def print_version(requested: bool) -> None:
        if requested:
            from importlib.metadata import version

            print(f"thinkgraph {version('thinkgraph')}")
            raise typer.Exit

    @app.callback()
    def parse_options(
        version: bool = typer.Option(
            False, "--version", callback=print_version, help="Show the version."
        ),
    ) -> None:
        pass

    selected = next((argument for argument in sys.argv[1:] if not argument.startswith("-")), None)
    for name, summary in COMMANDS.items():
        command = import_module(f"{__name__}.{name}").command if name == selected else lambda: None
        # What follows the name of a watched script is the script's, even if it is an option.
        settings = {"allow_interspersed_args": name != "watch" or _names_trace(sys.argv)}
        app.command(name, short_help=summary, context_settings=settings)(command)
    gc.freeze()
    gc.enable()
    app(prog_name="thinkgraph")
