"""A function's fingerprint follows all the code that it reaches, and nothing else."""

import importlib
import os
import subprocess
import sys
import textwrap
import types

import pytest

from thinkgraph.engine.cache.fingerprint import FingerprintError, compute_fingerprint
from thinkgraph.engine.cache.fingerprint.libraries import compute_requirements_digest

IMPORTS = """
import abc, contextlib, dataclasses, enum, functools, logging, re, threading, typing
"""

# In each, `@@` is 1 or 2, and `f` must notice.
EDITS = {
    "body": "def f(): return @@",
    "default": "def f(x=@@): return x",
    "keyword default": "def f(*, x=@@): return x",
    "global": "K = {'a': [@@]}\ndef f(): return K",
    "helper of a helper": "def h(): return @@\ndef g(): return h()\ndef f(): return g()",
    "helper in a lambda": "def h(): return @@\ndef f(): return [(lambda: h())() for _ in 'a']",
    "mutual recursion": "def g(n): return f(n - @@)\ndef f(n): return n and g(n)",
    "closure": "def make(k): return lambda: k\nf = make(@@)",
    "partial": "def g(a, b): return a\nf = functools.partial(g, b=@@)",
    "function attribute": "def f(): return f.k\nf.k = @@",
    "table of functions": "T = {'a': lambda: @@}\ndef f(): return T['a']()",
    "decorator argument": """
        def times(k):
            return lambda g: functools.wraps(g)(lambda: k * g())
        @times(@@)
        def f(): return 1""",
    "wrapper of a library function": "f = functools.wraps(re.escape)(lambda text: @@)",
    "functools.cache": "@functools.cache\ndef g(): return @@\ndef f(): return g()",
    "contextmanager": "@contextlib.contextmanager\ndef g(): yield @@\ndef f(): return g()",
    "singledispatch": """
        @functools.singledispatch
        def f(x): return 0
        f.register(int, lambda x: @@)""",
    "inherited method": """
        class A(abc.ABC):
            def m(self): return @@
        class B(A):
            def m(self): return super().m()
        def f(): return B().m()""",
    "property": "class A:\n @property\n def p(self): return @@\ndef f(): return A().p",
    "cached property": "class A:\n @functools.cached_property\n def p(s): return @@\nf = A()",
    "static method": "class A:\n @staticmethod\n def m(): return @@\ndef f(): return A.m()",
    "bound method": "class A:\n def m(self): return self.k\na = A()\na.k = @@\nf = a.m",
    "slots": "class A:\n __slots__ = ('k',)\nf = A()\nf.k = @@",
    "dataclass": "@dataclasses.dataclass\nclass A:\n k: int = @@\ndef f(): return A()",
    "named tuple": "class A(typing.NamedTuple):\n k: int = @@\ndef f(): return A()",
    "enum": "class A(enum.Enum):\n K = @@\nS = {A.K}\ndef f(): return S",
    "generic": "T = typing.TypeVar('T')\nclass A(typing.Generic[T]):\n k = @@\nf = A[int]",
    "pattern": "P = re.compile('a{@@}')\ndef f(): return P",
    "set of words": "def f(x): return x in {'a', 'b', 'c', 'd', '@@'}",
    "sentinel": "S = [object(), object(), object()]\ndef f(x=S[@@]): return x is S[1]",
    "globals()": "def g(): return @@\ndef f(name): return globals()[name]()",
    "lock and logger": "L, G = threading.Lock(), logging.getLogger('a')\ndef f(): return L, G, @@",
    "class annotation": "class A:\n k: typing.Literal[@@]\ndef f(): return A",
    "function annotation": "def f(x: 'T@@'): return x",
    "type alias": "type T = list[T] | typing.Literal[@@]\ndef f(): return T",
    "coroutine": "async def g(): return @@\nasync def f(): return await g()",
}


def define_function(source, value=1):
    namespace = {"__name__": "notebook"}
    exec(IMPORTS + textwrap.dedent(source).replace("@@", str(value)), namespace)
    return namespace["f"]


@pytest.mark.parametrize("source", EDITS.values(), ids=EDITS)
def test_an_edit_changes_the_fingerprint(source):
    assert compute_fingerprint(define_function(source, 1)) == compute_fingerprint(
        define_function(source, 1)
    )
    assert compute_fingerprint(define_function(source, 1)) != compute_fingerprint(
        define_function(source, 2)
    )


def test_fingerprints_are_the_same_in_every_process():
    script = f"""
import runpy
cases = runpy.run_path({__file__!r})
for name, source in cases["EDITS"].items():
    print(name, cases["compute_fingerprint"](cases["define_function"](source)))
"""
    environment = {**os.environ, "PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    local = [
        f"{name} {compute_fingerprint(define_function(source))}" for name, source in EDITS.items()
    ]
    assert printed.splitlines() == local


def test_comments_and_unused_code_do_not_count():
    plain = define_function("def f(x):\n    return x + 1")
    moved = define_function("def other(): return 5\n\n\ndef f(x):\n    # Adds.\n    return x + 1")
    assert compute_fingerprint(plain) == compute_fingerprint(moved)


@pytest.mark.parametrize("registered", [False, True])
def test_a_users_file_is_read_under_any_module_name(monkeypatch, tmp_path, registered):
    def digest(value):
        module = types.ModuleType("thinkgraph.plugin")
        module.__file__ = str(tmp_path / "plugin.py")
        if registered:
            monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(f"def g(): return {value}\ndef f(): return g()", vars(module))
        return compute_fingerprint(module.f)

    assert digest(1) != digest(2)


def test_calling_a_function_does_not_change_its_fingerprint():
    function = define_function(EDITS["functools.cache"])
    before = compute_fingerprint(function)
    for _ in range(100):
        function()
    assert compute_fingerprint(function) == before


@pytest.fixture
def install_modules(tmp_path, monkeypatch):
    """Writes files into a new directory on the import path, replacing the last ones."""
    directories = (tmp_path / str(number) for number in range(100))

    def remove_modules():
        for name in [name for name in sys.modules if name.startswith("mylib")]:
            del sys.modules[name]

    def write(files, under=""):
        remove_modules()
        directory = next(directories) / under
        for name, text in files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_text(text)
        monkeypatch.syspath_prepend(directory)

    yield write
    remove_modules()


@pytest.mark.parametrize(
    ("source", "includes_whole_module"),
    [
        ("import mylib.tools\ndef f(): return mylib.tools.used()", False),
        ("from mylib import tools as t\ndef f(): return t.used()", False),
        ("def f():\n from mylib.tools import used\n return used()", False),
        ("def f():\n from .tools import used\n return used()", False),
        ("def f():\n from . import tools\n return tools.used()", True),
        ("def f():\n import mylib.tools\n return mylib.tools.used()", True),
        ("from mylib import tools\ndef f(name): return getattr(tools, name)()", True),
    ],
)
def test_helpers_are_followed_into_the_users_modules(
    install_modules, source, includes_whole_module
):
    def digest(used, unused):
        tools = f"def used(): return {used}\ndef unused(): return {unused}"
        install_modules({"mylib/__init__.py": "", "mylib/tools.py": tools, "mylib/main.py": source})
        return compute_fingerprint(importlib.import_module("mylib.main").f)

    assert digest(1, 1) == digest(1, 1) != digest(2, 1)
    assert (digest(1, 1) != digest(1, 2)) == includes_whole_module


@pytest.mark.parametrize(
    "source", ["import mylib\ndef f(): return mylib.g()", "def f():\n import mylib", "f = 0"]
)
def test_a_library_counts_by_its_release_and_those_it_requires(install_modules, source):
    def digest(build, required_version):
        files = {
            "mylib.py": "def g(): pass",
            "my_library-1.dist-info/METADATA": "Name: my-library\nRequires-Dist: mylib-base>=1",
            "my_library-1.dist-info/RECORD": f"mylib.py,sha256={build},13",
            "mylib_base-1.dist-info/METADATA": f"Name: mylib-base\nVersion: {required_version}",
        }
        install_modules(files, under="site-packages")
        return compute_fingerprint(define_function(source))

    assert digest("a", 1) == digest("a", 1)
    assert len({digest("a", 1), digest("b", 1), digest("a", 2)}) == (3 if "mylib" in source else 1)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("ROWS = (n for n in 'ab')\ndef f(): return next(ROWS)", r"ROWS \(generator\)"),
        ("import importlib\ndef f(n): return importlib.import_module(n)", "chooses a module"),
    ],
)
def test_an_untraceable_reference_is_rejected_by_name(source, message):
    with pytest.raises(FingerprintError, match=message):
        compute_fingerprint(define_function(source))


def test_an_unrelated_distribution_does_not_change_the_requirements_digest(install_modules):
    def compute_digest(name):
        install_modules({f"{name}-1.dist-info/METADATA": f"Name: {name}"}, under="site-packages")
        return compute_requirements_digest("pytest")

    expected = compute_requirements_digest("pytest")
    assert expected == compute_digest("unrelated") != compute_digest("pluggy")
