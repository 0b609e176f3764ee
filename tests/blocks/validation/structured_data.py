"""Seeded tables whose rows are related, or only seem to be, and the assignment that each needs.

The target is always "y". No column's name tells what it holds.
"""

from datetime import date, datetime

import numpy as np
import polars as pl


def generate_noise(rng, row_count, column_count=5, decimals=3):
    columns = {f"x{i}": rng.normal(size=row_count).round(decimals) for i in range(column_count)}
    return pl.DataFrame(columns | {"y": rng.choice(["no", "yes"], row_count)})


def generate_signal(rng, row_count):
    frame = generate_noise(rng, row_count)
    return set_label(rng, frame, 3 * frame["x0"].to_numpy())


def generate_categories(rng, row_count, level_counts):
    columns = {f"c{i}": rng.integers(n, size=row_count) for i, n in enumerate(level_counts)}
    return pl.DataFrame(columns).cast(pl.String)


def set_label(rng, frame, logit):
    return frame.with_columns(y=np.where(logit + rng.logistic(size=len(frame)) > 0, "yes", "no"))


def shuffle_rows(rng, frame):
    return frame[rng.permutation(len(frame))]


def repeat_rows(rng, entities, counts):
    """Return each entity's rows in random order, with "entity" and a column that varies."""
    rows = np.repeat(np.arange(len(entities)), counts)
    frame = entities[rows].with_columns(entity=rows, v=rng.normal(size=len(rows)).round(3))
    return shuffle_rows(rng, frame)


def add_jitter(rng, frame, scale):
    names = [name for name in frame.columns if name.startswith("x")]
    return frame.with_columns(frame[name] + rng.normal(0, scale, len(frame)) for name in names)


def build_related_tables(rng):
    """Return tables in which rows with the same "entity" must stay together."""
    people, rows = generate_noise(rng, 300), generate_noise(rng, 1000)
    rows = rows.with_row_index("entity")
    codes = pl.Series([f"{code:08x}" for code in rng.choice(2**32, 300, replace=False)])
    numbers = rng.choice(10**7, 300, replace=False) + 10**7
    labels = people.select("y")
    attributes = generate_categories(rng, 300, [50, 2, 5, 4, 10]).with_columns(labels)
    edited = rows[:500].with_columns(x1=None)
    survey = generate_categories(rng, 1000, [5] * 12).with_columns(rows.select("entity", "y"))
    changed = rng.integers(12, size=500)
    retyped = survey[:500].with_columns(
        pl.when(pl.Series(changed == i)).then(pl.lit("?")).otherwise(f"c{i}").alias(f"c{i}")
        for i in range(12)
    )
    effects = repeat_rows(rng, people.with_columns(k=codes, y=rng.normal(size=300)), 6)
    return {
        "text id": repeat_rows(rng, people.with_columns(k=codes), 6),
        "random integer id": repeat_rows(rng, people.with_columns(k=numbers), 6),
        "id alone": repeat_rows(rng, labels.with_columns(k=codes), 6),
        "integer id alone": repeat_rows(rng, labels.with_row_index("k"), 6),
        "id in class order": repeat_rows(rng, labels.sort("y").with_row_index("k"), 6),
        "uneven sizes": repeat_rows(rng, people.with_columns(k=codes), rng.geometric(0.25, 300)),
        "two ids": repeat_rows(rng, people.with_columns(k=codes, m=numbers), 5),
        "id of two columns": repeat_rows(
            rng, labels.with_columns(a=np.arange(300) // 20, b=np.arange(300) % 20), 6
        ),
        "few subjects": repeat_rows(rng, people[:30].with_columns(k=codes[:30]), 50),
        "entity effect": effects.with_columns(y=pl.col("y") + pl.col("v") + rng.normal(size=1800)),
        "no id": repeat_rows(rng, people, 6),
        "no id, coarse numbers": repeat_rows(rng, generate_noise(rng, 300, decimals=1), 6),
        "no id, categories": repeat_rows(rng, attributes, 6),
        "no id, a fee and categories": repeat_rows(
            rng,
            generate_categories(rng, 600, [2, 2, 3, 3, 4]).with_columns(
                rows[:600]["y"], fee=rng.integers(500, size=600) / 10
            ),
            6,
        ).with_columns(u=rng.integers(40, size=3600), w=rng.integers(12, size=3600)),
        "no id, noisy measurements": add_jitter(rng, repeat_rows(rng, people, 6).drop("v"), 0.03),
        "copies": pl.concat([rows, rows[:300]]),
        "few copies": pl.concat([rows, rows[:10]]),
        "renumbered copies": pl.concat([rows, rows[:500]]).with_row_index("n"),
        "copies with a source": pl.concat([rows.with_columns(s=1), rows[:500].with_columns(s=2)]),
        "perturbed copies": pl.concat([rows, add_jitter(rng, rows[:500], 0.01)]),
        "copies with missing values": pl.concat([rows, edited], how="vertical_relaxed"),
        "copies with one edit": pl.concat([survey, retyped]),
        "copies of categories": pl.concat([survey, survey[:300]]),
        "drawn id": generate_entity_effects(rng, numbers, rng.poisson(10, 300)),
        "20 subjects": generate_entity_effects(rng, np.arange(20), 10),
    }


def generate_entity_effects(rng, keys, counts):
    """Return rows whose target is their entity's effect plus noise, with only its key "k"."""
    frame = repeat_rows(rng, pl.DataFrame({"k": keys, "y": rng.normal(size=len(keys))}), counts)
    return frame.with_columns(pl.col("y") + 0.7 * rng.normal(size=len(frame)))


def generate_hourly_parts(rng, row_count=6000):
    """Return a random walk, with year "a", month "b", day "c", hour "d" and row number "t"."""
    times = datetime(2022, 9, 1) + pl.duration(hours=pl.int_range(row_count))
    return generate_noise(rng, row_count, 2).with_columns(
        d=times.dt.hour(),
        c=times.dt.day(),
        b=times.dt.month(),
        a=times.dt.year(),
        t=pl.int_range(row_count),
        y=rng.normal(size=row_count).cumsum() + 5 * rng.normal(size=row_count),
    )


def build_drifting_tables(rng):
    """Return tables in which the target drifts along the column "t"."""
    days = pl.date_range(date(2020, 1, 1), date(2022, 9, 26), eager=True)
    walk = generate_noise(rng, 1000).with_columns(t=days, y=rng.normal(size=1000).cumsum())
    t, steps = pl.col("t"), np.arange(1000)
    stores = pl.DataFrame({"s": np.repeat(list("abcdefghij"), 100), "t": np.tile(days[:100], 10)})
    separate_walks = rng.normal(size=(10, 100)).cumsum(axis=1)
    seconds = np.sort(rng.integers(0, 10**8, 1000))
    return {
        "dates": walk,
        "shuffled": shuffle_rows(rng, walk),
        "text": walk.with_columns(t.dt.strftime("%d.%m.%Y")),
        "months as text": walk.with_columns(t.dt.strftime("%Y-%m")),
        "yyyymmdd": walk.with_columns(t.dt.strftime("%Y%m%d").cast(int)),
        "unix seconds": shuffle_rows(rng, walk.with_columns(t.dt.epoch("s"))),
        "spreadsheet serial": shuffle_rows(rng, walk.with_columns(t=43_831 + steps)),
        "day number": walk.with_columns(t=steps // 4),
        "years": walk.with_columns(t=1975 + steps // 20),
        "elapsed seconds": walk.with_columns(t=seconds / 7),
        "irregular": shuffle_rows(
            rng, walk.with_columns(t=datetime(2020, 1, 1) + pl.duration(seconds=pl.Series(seconds)))
        ),
        "some missing": walk.with_columns(days.scatter(range(0, 1000, 50), None).alias("t")),
        "trend": walk.with_columns(y=steps / 300 + rng.normal(size=1000)),
        "class share": set_label(rng, walk, (steps - 500) / 250),
        "separate series": stores.with_columns(
            y=(separate_walks - separate_walks.mean(axis=0)).ravel()
        ),
    }


def build_independent_tables(rng):
    """Return tables of independent rows, which must be shuffled and keep every column."""
    signal = generate_signal(rng, 1200)
    x0, steps = signal["x0"].to_numpy(), np.arange(1200)
    cells = generate_categories(rng, 1200, [4, 4, 3, 5, 2])
    parity = cells.cast(int).sum_horizontal().to_numpy() % 2

    def add_category(level_count, frame=signal):
        codes = rng.integers(level_count, size=1200)
        logit = x0 + 2 * rng.normal(size=level_count)[codes]
        return set_label(rng, frame.with_columns(k=pl.Series(codes).cast(pl.String)), logit)

    stores = add_category(20)
    store_sizes = pl.col("k").cast(int) * 37 % 101
    age, born = rng.integers(18, 90, 1200), rng.integers(-12_000, 12_000, 1200)
    income = rng.lognormal(13, 1, 1200).round()
    points = rng.random((1200, 3))
    grid = np.indices((10, 8, 5)).reshape(3, -1).repeat(3, axis=1)
    return {
        "plain": signal,
        "coarse numbers": set_label(rng, generate_noise(rng, 1200, 3, 0), 0),
        "chance copies": set_label(rng, cells, 4 * parity - 2),
        "deterministic cells": cells.with_columns(y=parity),
        "few stores with attributes": stores.with_columns(a=store_sizes, b=store_sizes * 13 % 29),
        "many levels": add_category(100),
        "sorted by category": add_category(25).sort("k"),
        "sorted by feature": signal.sort("x0"),
        "sorted by integer": set_label(rng, signal.with_columns(k=age), (age - 50) / 8).sort("k"),
        "sorted by amount": signal.with_columns(k=income, y=np.log(income) + x0).sort("k"),
        "nonlinear integer": signal.with_columns(k=age, y=np.sin(age / 5) + x0 / 5).sort("k"),
        "sorted by target": signal.sort("y"),
        "unrelated date": signal.with_columns(k=pl.Series(18_000 + steps).cast(pl.Date)),
        "date of birth": set_label(
            rng, signal.with_columns(k=pl.Series(born).cast(pl.Date)), born / 3000
        ),
        "year built": signal.with_columns(k=2020 - age, y=x0 - age / 20),
        "redundant columns": signal.with_columns(k=age, m=age * 12, y=np.sqrt(age) + x0 / 10),
        "rapidly varying function": pl.DataFrame(points).with_columns(
            y=np.sin(10 * points).prod(1)
        ),
        "well separated classes": pl.DataFrame(
            rng.normal(size=(30, 6))[steps % 30] + rng.normal(0, 0.02, (1200, 6))
        ).with_columns(y=pl.Series(steps % 30).cast(pl.String)),
        "factorial design": pl.DataFrame(grid.T).with_columns(
            y=grid[0] * grid[1] / 10 + rng.normal(size=1200)
        ),
        "model year and rating": signal.with_columns(
            k=2018 + age % 5, m=rng.integers(1, 13, 1200), y=x0 + age % 5
        ),
        "cycle of seven doses": signal[:84].with_columns(
            k=steps[:84] % 7, y=steps[:84] % 7 * (steps[:84] // 42) + x0[:84] / 5
        ),
    }


def build_identifier_columns(rng, row_count):
    """Return ascending identifiers in several spellings."""
    steps = np.arange(row_count)
    return {
        "from zero": steps,
        "descending": 9000 - steps,
        "floats": steps + 1.0,
        "multiples of ten": 10 * steps,
        "with gaps": 7000 + rng.integers(1, 6, row_count).cumsum(),
        "with wide gaps": rng.integers(1, 1000, row_count).cumsum(),
        "random": np.sort(rng.choice(10**8, row_count, replace=False)),
        "like a Unix time": 1_600_000_000 + rng.integers(1, 9, row_count).cumsum(),
    }
