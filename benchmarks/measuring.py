"""What every benchmark does: choose its parts, take time and memory, and print Markdown."""

import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path


def select_parts(parts):
    """The functions that the command line names, or else all of them."""
    by_name = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - by_name.keys():
        sys.exit(f"no part {', '.join(unknown)}. There are: {', '.join(by_name)}")
    return [by_name[name] for name in sys.argv[1:] or by_name]


def time_call(run, repeats=1):
    """The least seconds of some runs, and the last result."""
    seconds = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        result = run()
        seconds.append(time.perf_counter() - start_time)
    return min(seconds), result


def measure_seconds(call, *arguments):
    return time_call(lambda: call(*arguments))[0]


def call_in_new_process(fn, *args):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(fn, *args).result()


def get_peak_megabytes():
    """On Linux. Unlike `ru_maxrss`, this does not start from the parent process's peak."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def format_duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def print_table(header, rows):
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()


def print_section(title, method, header, rows):
    print(f"### {title}\n\n{method}\n")
    print_table(header, rows)
