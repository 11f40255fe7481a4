"""The rules of docs/architecture.md that import-linter cannot check."""

import ast
import pkgutil
import re
from collections import Counter

import pytest

import providers
from tests.support.process import ROOT

SOURCE = [
    path
    for package in ("dshweb", "providers")
    for path in sorted((ROOT / package).rglob("*.py"))
    if "migrations" not in path.parts
]
CONVENTIONAL_MODULES = {"__init__", "api", "apps", "forms", "models", "simulator", "sql", "urls", "vendor", "views"}
MAY_NAME_A_VENDOR = ("providers/", "dshweb/demo/", "dshweb/dsh/client/dsh_names.py")


def repeated(names):
    return {name for name, count in Counter(names).items() if count > 1}


@pytest.fixture(scope="module")
def classes():
    return [node for path in SOURCE for node in ast.parse(path.read_text()).body if isinstance(node, ast.ClassDef)]


def test_only_conventional_module_names_repeat():
    assert repeated(path.stem for path in SOURCE) == CONVENTIONAL_MODULES


def test_no_two_classes_share_a_name(classes):
    assert "CallError" in [node.name for node in classes]
    assert repeated(node.name for node in classes) == set()


def test_the_name_of_every_exception_ends_in_error(classes):
    exceptions = [node.name for node in classes if re.search("Error|Exception", " ".join(map(ast.unparse, node.bases)))]
    assert {name[-5:] for name in exceptions} == {"Error"}


def test_no_vendor_is_named_outside_its_folder():
    names = [re.escape(name) for vendor in providers.vendors().values() for name in (vendor.id, vendor.name)]
    pattern = re.compile(f"({'|'.join(names)})(?! Harness|-ai/)", re.I)  # DSH's own name, and that of its packages
    naming = [path.relative_to(ROOT).as_posix() for path in SOURCE if pattern.search(path.read_text())]
    assert "providers/tavily/vendor.py" in naming
    assert [path for path in naming if not path.startswith(MAY_NAME_A_VENDOR)] == []


def test_the_architecture_page_names_only_what_exists():
    names = re.findall(r"`([\w./]+)`", (ROOT / "docs/architecture.md").read_text())
    paths = [name for name in names if "/" in name[1:] and not name.startswith("/")]
    dotted = [name for name in names if "." in name and "/" not in name]
    assert "dshweb/pools/" in paths
    assert [path for path in paths if not (ROOT / path).exists()] == []
    assert "entries.store.edit" in dotted
    for name in dotted:
        assert pkgutil.resolve_name(f"dshweb.{name}")
