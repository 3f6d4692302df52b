"""The layer check's rules for subfolders and classes, on small repositories."""

import subprocess
import sys

import pytest

from harness.programs import ROOT


def check(folder, files):
    subprocess.run(["git", "init"], cwd=folder, check=True, capture_output=True)
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(f"namespace warmgate::x {{\n{text}\n}}\n")
    command = [sys.executable, ROOT / "tools/scripts/check_layers.py"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (bool(result.stdout), "")
    return result.stdout


def include(path):
    return f'#include "{path}"'


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        (
            {"router/a/x.h": include("router/b/y.h"), "router/b/y.h": ""},
            "",
        ),
        (
            {
                "router/a/x.h": include("router/b/y.h"),
                "router/b/y.h": "",
                "router/b/z.cc": include("router/c/d/w.h"),
                "router/c/d/w.h": include("router/a/x.h"),
            },
            "router/b/z.cc uses router/c/d/w.h",
        ),
        (
            {"router/a/x.h": include("router/b/y.h") + "\nclass X {};", "router/b/y.h": "class X;"},
            "router/b/y.h uses router/a/x.h",
        ),
        (
            {"router/top.h": include("router/a/x.h"), "router/a/x.h": include("router/top.h")},
            "a cycle",
        ),
        (
            {"router/a/x.h": include("router/a/y.h") + "\nclass X {};", "router/a/y.h": "class X;"},
            "",
        ),
        ({"gateway/a.cc": include("router/gate/gate.h")}, "gateway/ uses only"),
        ({"gateway/a.cc": include("router/protocol/scan/scan.h")}, ""),
        (
            {"router/a.cc": "void X::f() {}", "router/b.cc": "X::~X() {}"},
            "warmgate::x::X is spread over router/a.cc and router/b.cc",
        ),
        ({"router/a.cc": "void X::f() {}", "router/b.cc": "void Y::f() {}"}, ""),
    ],
)
def test_the_structure_is_checked(tmp_path, files, fault):
    found = check(tmp_path, files)
    assert fault in found if fault else not found
