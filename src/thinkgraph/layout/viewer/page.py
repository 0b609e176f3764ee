"""The viewer as one HTML file, which needs no server and loads nothing."""

import json
from base64 import b64encode
from functools import cache
from hashlib import sha256
from html import escape
from os import PathLike
from pathlib import Path

from thinkgraph.layout.errors import LayoutError
from thinkgraph.table_io.atomic import replace_atomically

BUNDLE = Path(__file__).with_name("static") / "viewer.js"

_PAGE = """<!doctype html>
<html lang="en" style="color-scheme: light dark">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title}</title>
</head>
<body style="margin: 0">
<main style="position: fixed; inset: 0"><noscript>This picture needs JavaScript.</noscript></main>
<script type="application/json" id="scene">{scene}</script>
<script>{script}</script>
</body>
</html>
"""


def render_page(scene: dict[str, object] | None) -> str:
    """The HTML. Without a scene, the page fetches the scene and its frames from its server."""
    title = str((scene and scene["title"]) or "Network")
    # With no "<" in it, nothing in the data can end its element.
    data = json.dumps(scene, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return _PAGE.format(
        policy=build_content_security_policy(),
        title=escape(title),
        scene=data,
        script=_read_bundle(),
    )


def write_page(scene: dict[str, object], path: str | PathLike[str]) -> None:
    """Write the page atomically."""
    page = render_page(scene).encode(errors="replace")
    with replace_atomically(Path(path)) as temporary_path:
        temporary_path.write_bytes(page)


@cache
def build_content_security_policy() -> str:
    """A Content-Security-Policy under which the viewer's own script runs, and no other."""
    digest = b64encode(sha256(_read_bundle().encode()).digest()).decode()
    return (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "img-src data:; connect-src 'self'; base-uri 'none'"
    )


@cache
def _read_bundle() -> str:
    if not BUNDLE.is_file():
        raise LayoutError("the viewer is not built. Run `npm ci && npm run build` in web/")
    return BUNDLE.read_text(encoding="utf-8")
