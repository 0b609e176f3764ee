"""Reading, writing and the table blocks, each beside plain polars doing the same job.

Run a part with `python -m benchmarks.tables files` or `blocks`, and optionally a number of rows.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from thinkgraph.blocks.catalog import columns, numbers, reshaping, rows
from thinkgraph.blocks.catalog.files import read_table, write_table
from thinkgraph.blocks.table import Table

SIZES = (10_000, 1_000_000)


def generate_frame(height):
    """20 columns: floats and integers, some with missing values, categories, text, a date."""
    random = np.random.default_rng(0)

    def draw_words(words):
        return pl.Series(words).gather(random.integers(len(words), size=height))

    def add_missing(values):
        return pl.Series(values).set(pl.Series(random.random(height) < 0.03), None)

    return pl.DataFrame(
        {
            "id": random.permutation(height),
            **{f"x{n}": random.normal(50, 20, height).round(n % 5 + 1) for n in range(7)},
            "x7": add_missing(random.normal(size=height).round(4)),
            **{f"n{n}": random.integers(10 ** (n + 2), size=height) for n in range(3)},
            "n3": add_missing(random.integers(18, 90, height)),
            "region": draw_words(["north", "south", "east", "west"]),
            "plan": draw_words(["basic", "plus", "gold", None]),
            "town": draw_words([f"town {n}" for n in range(300)]),
            "shop": draw_words([f"S{n:04}" for n in range(2000)]),
            "email": "user" + pl.Series(random.permutation(height)).cast(str) + "@example.org",
            "day": pl.Series(random.integers(18_000, 20_000, height), dtype=pl.Int32).cast(pl.Date),
            "paid": random.random(height) < 0.5,
        }
    )


def create_file_jobs(frame, directory):
    """Each job's name, with our function and polars'."""
    table, output = Table(frame), directory / "out"
    clean, messy = directory / "clean.csv", directory / "messy.csv"
    frame.write_csv(clean)
    body = frame.write_csv(
        separator=";", decimal_comma=True, date_format="%d/%m/%Y", null_value="NA"
    )
    messy.write_text(f"Sales report\n\n{body}")
    frame.write_parquet(parquet := directory / "table.parquet")
    frame.write_ndjson(lines := directory / "table.jsonl")
    settings = {"separator": ";", "decimal_comma": True, "skip_lines": 2, "null_values": "NA"}
    return {
        "read CSV (polars: types from 100 rows)": (
            lambda: read_table(clean),
            lambda: pl.read_csv(clean, try_parse_dates=True),
        ),
        "read CSV (polars: types from all rows)": (
            lambda: read_table(clean),
            lambda: pl.read_csv(clean, infer_schema_length=None),
        ),
        "read messy CSV (polars: given every option)": (
            lambda: read_table(messy),
            lambda: pl.read_csv(messy, **settings).with_columns(
                pl.col("day").str.to_date("%d/%m/%Y")
            ),
        ),
        "read Parquet": (lambda: read_table(parquet), lambda: pl.read_parquet(parquet)),
        "read JSON Lines (polars: keys from all rows)": (
            lambda: read_table(lines),
            lambda: pl.read_ndjson(lines, infer_schema_length=None),
        ),
        "write CSV": (
            lambda: write_table(table, output.with_suffix(".csv")),
            lambda: frame.write_csv(output),
        ),
        "write Parquet": (
            lambda: write_table(table, output.with_suffix(".parquet")),
            lambda: frame.write_parquet(output),
        ),
    }


def create_block_jobs(frame, directory):
    frame.write_csv(path := directory / "table.csv")
    table = read_table(path)
    frame = table.frame
    shops = frame.group_by("shop").agg(staff=pl.len())
    lookup, x0, day = Table(shops), pl.col("x0"), pl.col("day").dt
    parts = {"y": day.year(), "m": day.month(), "d": day.day(), "w": day.weekday()}
    return {
        "profile": (
            lambda: columns.profile(table),
            lambda: (frame.describe(0.5), frame.select(pl.all().n_unique())),
        ),
        "choose_columns": (
            lambda: columns.choose_columns(table, drop=["email"]),
            lambda: frame.drop("email"),
        ),
        "rename_columns": (
            lambda: columns.rename_columns(table, {"x0": "size"}),
            lambda: frame.rename({"x0": "size"}),
        ),
        "set_kind": (
            lambda: columns.set_kind(table, ["n0"], "category"),
            lambda: frame.with_columns(pl.col("n0").cast(str).cast(pl.Categorical)),
        ),
        "formula": (
            lambda: columns.formula(table, "x0 * x1 + ln(n1 + 1)"),
            lambda: frame.with_columns(result=x0 * pl.col("x1") + (pl.col("n1") + 1).log()),
        ),
        "formula, by group": (
            lambda: columns.formula(table, "x0 - avg(x0) over (partition by town)"),
            lambda: frame.with_columns(result=x0 - x0.mean().over("town")),
        ),
        "date_parts": (lambda: columns.date_parts(table), lambda: frame.with_columns(**parts)),
        "filter_rows": (
            lambda: rows.filter_rows(table, "x0 > 40 and region <> 'north'"),
            lambda: frame.filter(x0 > 40, pl.col("region") != "north"),
        ),
        "sort_rows": (
            lambda: rows.sort_rows(table, ["region", "x0"]),
            lambda: frame.sort("region", "x0", nulls_last=True, maintain_order=True),
        ),
        "sample_rows": (
            lambda: rows.sample_rows(table, fraction=0.2),
            lambda: frame.sample(fraction=0.2, seed=0),
        ),
        "remove_duplicates": (
            lambda: rows.remove_duplicates(table),
            lambda: frame.unique(keep="first", maintain_order=True),
        ),
        "join": (
            lambda: reshaping.join(table, lookup),
            lambda: frame.join(shops, "shop", "left", maintain_order="left"),
        ),
        "stack": (lambda: reshaping.stack([table, table]), lambda: pl.concat([frame, frame])),
        "group_rows": (
            lambda: reshaping.group_rows(table, ["town"]),
            lambda: (
                frame.group_by("town").agg(pl.len(), pl.selectors.numeric().mean()).sort("town")
            ),
        ),
        "pivot": (
            lambda: reshaping.pivot(table, ["town"], "region", "x0"),
            lambda: frame.pivot("region", index="town", values="x0", aggregate_function="mean"),
        ),
        "column_statistic": (
            lambda: numbers.column_statistic(table, "x0"),
            lambda: frame["x0"].mean(),
        ),
    }


def measure_best_times(jobs, budget=0.6):
    """The best time of each job. They are interleaved, so that noise affects both."""
    best, elapsed, rounds = [float("inf")] * len(jobs), 0.0, 0
    while rounds < 200 and (elapsed < budget or (rounds < 3 and elapsed < 6 * budget)):
        for index, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            seconds = time.perf_counter() - start
            best[index], elapsed = min(best[index], seconds), elapsed + seconds
        rounds += 1
    return best


def main(arguments=()):
    parts = {"files": create_file_jobs, "blocks": create_block_jobs}
    selected = [create for name, create in parts.items() if name in arguments] or parts.values()
    sizes = [int(word) for word in arguments if word.isdecimal()] or SIZES
    cells = {}
    for size in sizes:
        frame = generate_frame(size)
        for create_jobs in selected:
            with tempfile.TemporaryDirectory() as directory:
                for name, jobs in create_jobs(frame, Path(directory)).items():
                    print(f"{name}, {size:,} rows", file=sys.stderr)
                    our_seconds, polars_seconds = measure_best_times(jobs)
                    figures = [
                        f"{our_seconds * 1e3:,.2f}",
                        f"{polars_seconds * 1e3:,.2f}",
                        f"{our_seconds / polars_seconds:.1f}",
                    ]
                    cells.setdefault(name, []).extend(figures)
    print("## Tables\n")
    print(
        "A generated table of 20 mixed columns. Each block is called directly, in turns with\n"
        "plain polars on the same frame, and the best time of each counts, in milliseconds. The\n"
        "ratio is ours over polars'. Our writes also wait until the disk has the file.\n"
    )
    print("| Job |", *(f"{size:,} rows | polars | ratio |" for size in sizes))
    print("|---|" + "---:|" * 3 * len(sizes))
    for name, figures in cells.items():
        print(f"| {name} | {' | '.join(figures)} |")


if __name__ == "__main__":
    main(sys.argv[1:])
