"""Default learners on the public tables in THINKGRAPH_DATA, with no preparation blocks."""

import os
from pathlib import Path
from statistics import mean

from thinkgraph.blocks.catalog import learners
from thinkgraph.blocks.catalog.files import read_table
from thinkgraph.blocks.catalog.scoring import cross_validate

TARGETS = {"penguins": "species", "titanic": "Survived", "winequality-red": "quality"}


def format_score(table, learner, target):
    if learner.get_task() == ("classification" if target == "quality" else "regression"):
        return ""
    runs = [cross_validate(table, learner, target, seed=seed) for seed in range(3)]
    return f"{mean(scores.metrics[scores.main_metric] for scores in runs):.3f}"


def main():
    if not (directory := os.environ.get("THINKGRAPH_DATA")):
        print("Set `THINKGRAPH_DATA` to score the learners on public tables.\n")
        return
    tables = {name: read_table(Path(directory, "tables", f"{name}.csv")) for name in TARGETS}
    print("Default learners on raw public tables: 5-fold scores, the mean of 3 seeds.\n")
    print("| Learner | Penguins, accuracy | Titanic, accuracy | Red wine, R² |\n|---|---|---|---|")
    for name, block in vars(learners).items():
        if hasattr(block, "block"):
            cells = (
                format_score(tables[table], block(), target) for table, target in TARGETS.items()
            )
            print(f"| `{name}` | {' | '.join(cells)} |")
    print()


if __name__ == "__main__":
    main()
