"""Graphviz's sfdp in 3D, timed without its parsing, edge routing and output."""

import re
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

_COMMAND = ["sfdp", "-v", "-Gdim=3", "-Gdimen=3", "-Goverlap=true", "-Nshape=point", "-Tdot"]
_NODE = re.compile(r'^\t(\d+)\s+\[[^]]*pos="([^"]+)"', re.MULTILINE)


def run_sfdp(edges):
    """Seconds and positions. With -v, sfdp logs a line just before and just after the layout."""
    with tempfile.TemporaryDirectory() as directory:
        input_path, output_path = Path(directory, "input.dot"), Path(directory, "output.dot")
        input_path.write_text("graph {" + "".join(f"{a}--{b};" for a, b in edges.tolist()) + "}")
        command = [*_COMMAND, input_path, "-o", output_path]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            log = [(time.perf_counter(), line) for line in process.stderr]
        points = {int(node): at.split(",") for node, at in _NODE.findall(output_path.read_text())}
    start_time, end_time = (
        next(when for when, line in log if line.startswith(mark))
        for mark in ("spring_electrical_control", "Edge separation")
    )
    return end_time - start_time, np.array(
        [points[node] for node in range(len(points))], dtype=float
    )
