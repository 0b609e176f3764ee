"""The docs' examples run, their links resolve, and the generated pages are up to date."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import REPOSITORY

PAGES = [*REPOSITORY.glob("*.md"), *sorted((REPOSITORY / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
EXAMPLE = re.compile(r"^(?:<!-- ([^\n]*?) -->\n)?```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def convert_example(comment, language, code):
    """`<!-- file: NAME -->` saves a block, and `<!-- run -->` runs one in the shell."""
    if comment.startswith("file: "):
        return f"open({comment.removeprefix('file: ')!r}, 'w', encoding='utf-8').write({code!r})\n"
    if comment == "run":
        return f"__import__('subprocess').run(['sh', '-ec', {code!r}], check=True)\n"
    return code if language == "python" and not comment.startswith("not run") else ""


def extract_examples(page):
    return "".join(
        convert_example(*match) for match in EXAMPLE.findall(page.read_text(encoding="utf-8"))
    )


@pytest.mark.parametrize("page", [*filter(extract_examples, PAGES)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    directory = shutil.copytree(REPOSITORY / "examples", tmp_path / "examples")
    (directory / "page.py").write_text(extract_examples(page), encoding="utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    process = subprocess.run(
        [sys.executable, "page.py"],
        cwd=directory,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr


@each_page
def test_every_link_resolves(page):
    prose = re.sub("`.*?`", "", EXAMPLE.sub("", page.read_text(encoding="utf-8")))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in slugs or slugs.count(anchor.removesuffix("-1")) > 1


@pytest.mark.parametrize("name", ["blocks.md", "api.md"])
def test_a_generated_page_is_up_to_date(name):
    format_page = runpy.run_path(str(REPOSITORY / "docs" / "write_reference.py"))["PAGES"][name]
    content = (REPOSITORY / "docs" / name).read_text(encoding="utf-8")
    assert content == format_page(), "run: python docs/write_reference.py"
