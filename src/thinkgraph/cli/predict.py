"""`thinkgraph predict`"""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from thinkgraph.cli.exits import exit_with_error, sanitize_text


def command(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file from save_model.")],
    table: Annotated[Path, Argument(metavar="TABLE", help="Raw rows in any format; - for stdin.")],
    out: Annotated[
        Path | None,
        Option(
            "-o",
            "--out",
            metavar="OUT.csv",
            help="A .csv, .tsv, .xlsx or .parquet file. By default, CSV on standard output.",
        ),
    ] = None,
    sheet: Annotated[
        str | None,
        Option(metavar="NAME", help="The sheet of a workbook, or the table of a database."),
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The text's encoding, such as cp1251.")
    ] = None,
    decimal: Annotated[
        Literal[".", ","] | None, Option(help="The decimal mark, if not the training file's.")
    ] = None,
    date_order: Annotated[
        Literal["day first", "month first", "year first"] | None,
        Option(help="How to read a date such as 01/02/2024, if not as the training file did."),
    ] = None,
    check_inputs: Annotated[
        bool, Option(help="Refuse a feature that is entirely missing or mostly unseen categories.")
    ] = True,
) -> None:
    """Apply a saved model to a file, adding the column "prediction" to its rows."""
    from tempfile import TemporaryDirectory

    from polars.exceptions import PolarsError

    from thinkgraph.blocks.context import collect_notes
    from thinkgraph.blocks.errors import BlockError
    from thinkgraph.blocks.models.model import Model
    from thinkgraph.blocks.models.prediction import append_predictions
    from thinkgraph.blocks.table import Table
    from thinkgraph.blocks.table_adapter import read_frame
    from thinkgraph.table_io.options import ReadOptions

    options = ReadOptions(sheet=sheet, encoding=encoding, decimal=decimal, date_order=date_order)
    source = sys.stdin.buffer if table == Path("-") else table
    try:
        if out and out.exists() and any(p.exists() and out.samefile(p) for p in (model, table)):
            exit_with_error(f"{out} is one of the inputs. Write the predictions to another file.")
        with collect_notes() as notes:
            loaded = Model.load(model)
            reading = read_frame(source, options, loaded.input_rules)
            result = append_predictions(loaded, Table(reading.frame, reading.rules), check_inputs)
        for text in notes:
            print(sanitize_text(text), file=sys.stderr)
        with TemporaryDirectory() as directory:
            result.save(output_path := out or Path(directory, "predictions.csv"))
            if out is None:
                sys.stdout.buffer.write(output_path.read_bytes())
    except (BlockError, PolarsError) as error:
        exit_with_error(error)
    except OSError as error:
        exit_with_error(f"cannot write {out or 'the predictions'}: {error.strerror or error}.")
    if out:
        print(
            sanitize_text(f"Wrote {result.frame.height:,} predictions to {out}."), file=sys.stderr
        )
