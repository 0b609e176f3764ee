"""Run exported scripts, and compare their output with the flow's scores."""

import re
import subprocess
import sys


def run_script(script, *arguments):
    """Return the script's standard output."""
    command = [sys.executable, "-X", "utf8", script, *arguments]
    process = subprocess.run(command, capture_output=True, encoding="utf-8", cwd="/")
    assert process.returncode == 0, process.stderr
    return process.stdout


def assert_prints_scores(printed, summaries):
    """Assert that `printed` has every float of `summaries`, the flow's scores by node."""
    for node, summary in summaries.items():
        section = re.search(rf"^{re.escape(node)}(\.\w+)?:\n((  .*\n)+)", printed, re.MULTILINE)[2]
        assert (
            re.findall(r": (-?\d+\.\d{4})$", section, re.MULTILINE) == format_floats(summary) != []
        )


def format_floats(value):
    if isinstance(value, dict | list):
        members = value.values() if isinstance(value, dict) else value
        return [text for member in members for text in format_floats(member)]
    return [f"{value:.4f}"] if isinstance(value, float) else []


def collect_scores(reports):
    return {
        node: output["summary"]
        for node, report in reports.items()
        for output in report.result["outputs"].values()
        if output["type"] == "scores"
    }
