"""Run the benchmarks and write their sections of docs/figures.md.

Usage: python -m benchmarks [NAME...]
"""

import re
import subprocess
import sys
from pathlib import Path

from thinkgraph.table_io.atomic import replace_atomically

REPOSITORY = Path(__file__).parents[1]
FIGURES_PATH = REPOSITORY / "docs" / "figures.md"
SECTION = re.compile(r"^<!-- benchmarks\.(\w+) -->\n", re.MULTILINE)


def main(names):
    """The page's markers say which benchmarks there are, and in what order."""
    introduction, *parts = SECTION.split(FIGURES_PATH.read_text(encoding="utf-8"))
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    if unknown := set(names) - sections.keys():
        sys.exit(f"no benchmark {', '.join(unknown)}. There are: {', '.join(sections)}")
    for name in names or sections:
        print(f"benchmarks.{name}", file=sys.stderr)
        command = [sys.executable, "-X", "utf8", "-m", f"benchmarks.{name}"]
        output = subprocess.check_output(command, cwd=REPOSITORY, encoding="utf-8")
        sections[name] = f"{output.strip()}\n\n"
        body = "".join(
            f"<!-- benchmarks.{section} -->\n{text}" for section, text in sections.items()
        )
        with replace_atomically(FIGURES_PATH) as temporary_path:
            temporary_path.write_text(f"{introduction}{body.rstrip()}\n", encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
