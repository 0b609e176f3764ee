"""Builds the studio and the viewer into the package, so that every kind of install has them."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def find_npm(web_directory: Path) -> str:
    """Return the path of npm, or exit if Node is absent or older than package.json requires."""
    package = json.loads((web_directory / "package.json").read_text(encoding="utf-8"))
    required_major = int(package["engines"]["node"].removeprefix(">="))
    node, npm = shutil.which("node"), shutil.which("npm")
    if node and npm:
        version = subprocess.check_output([node, "-p", "process.versions.node"], text=True).strip()
        if int(version.partition(".")[0]) >= required_major:
            return npm
        found = f"{node} is version {version}"
    else:
        found = f"{'npm' if node else 'node'} is not on PATH"
    raise SystemExit(
        f"error: building thinkgraph's pages needs Node {required_major} or newer, but {found}. "
        "Install it from https://nodejs.org/en/download and try again."
    )


class WebBuildHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        web = Path(self.root, "web")
        npm = find_npm(web)
        locked, installed = web / "package-lock.json", web / "node_modules" / ".package-lock.json"
        if not installed.exists() or installed.stat().st_mtime < locked.stat().st_mtime:
            install = [npm, "ci", "--include=dev", "--no-audit", "--no-fund"]
            subprocess.run(install, cwd=web, check=True)
        subprocess.run([npm, "run", "build"], cwd=web, check=True)
