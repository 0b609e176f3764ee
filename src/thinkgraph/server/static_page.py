"""Serves the built pages of the studio and the monitor."""

from pathlib import Path

from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

STATIC_DIRECTORY = Path(__file__).parent / "static"
# `mimetypes` reads the Windows registry, where .js may be text/plain. Browsers then refuse it.
_CONTENT_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}


def is_static_path(path: str) -> bool:
    """Return whether the URL `path` names a file of the page, which needs no token."""
    return path.count("/") == 1 or path.startswith("/assets/")


class StaticPage(StaticFiles):
    """The files in `STATIC_DIRECTORY`, with `index_file` at the root."""

    def __init__(self, index_file: str = "index.html") -> None:
        super().__init__(directory=STATIC_DIRECTORY)
        self._index_file = index_file

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(self._index_file if path == "." else path, scope)
        suffix = Path(response.path).suffix if isinstance(response, FileResponse) else ""
        if suffix in _CONTENT_TYPES:
            response.headers["content-type"] = _CONTENT_TYPES[suffix]
        if scope["path"].startswith("/assets/"):  # Their names hold a hash of their content.
            response.headers["cache-control"] = "max-age=31536000, immutable"
        return response
