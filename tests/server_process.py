"""A real `thinkgraph serve`, `view` or `studio` process on a loopback port."""

import re
import subprocess
import sys
from contextlib import contextmanager
from typing import NamedTuple


class ServerProcess(NamedTuple):
    url: str
    origin: str
    process: subprocess.Popen


@contextmanager
def start_server(*arguments, port=0, python=sys.executable, **options):
    command = [python, "-P", "-m", "thinkgraph", *map(str, [*arguments, "--port", port])]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            match = re.search(r"(http://[^/]+)/\S*", process.stdout.readline())
            yield ServerProcess(match[0], match[1], process)
        finally:
            process.terminate()
