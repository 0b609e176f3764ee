"""Vega-Lite specs as images."""

import re
from typing import Any


def render_chart(title: str | None, spec: dict[str, Any], suffix: str) -> bytes:
    """Return the image of `spec` under `title`, if any: SVG if `suffix` is ".svg", or else PNG."""
    import vl_convert

    heading = {} if title is None else {"title": title}
    spec = _replace_invalid_characters({**spec, **heading, "padding": 12})
    if suffix == ".svg":
        return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]).encode()
    return vl_convert.vegalite_to_png(spec, scale=2, allowed_base_urls=[])


def _replace_invalid_characters(part: Any) -> Any:
    """Return `part` of a spec without the characters that XML forbids, which abort vl-convert."""
    if isinstance(part, str):
        return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", part)
    if isinstance(part, dict):
        return {key: _replace_invalid_characters(value) for key, value in part.items()}
    return (
        [_replace_invalid_characters(item) for item in part]
        if isinstance(part, list | tuple)
        else part
    )
