"""The project's own lint scripts, on small repositories that break their rules."""

import json
import os
import re
import subprocess
import sys

import pytest

from harness.programs import ROOT, find_program


@pytest.fixture
def repo(tmp_path):
    git(tmp_path, "init")
    return tmp_path


def git(repo, *arguments):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.test"]
    subprocess.run(["git", *author, *arguments], cwd=repo, check=True, capture_output=True)


def write(repo, path, text):
    (repo / path).parent.mkdir(parents=True, exist_ok=True)
    (repo / path).write_text(text + "\n")


def script(repo, name, *arguments, stdin="", **env):
    command = [sys.executable, ROOT / "tools/scripts" / name, *arguments]
    return subprocess.run(
        command, cwd=repo, env=os.environ | env, input=stdin, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("path", "line", "allowed"),
    [
        ("router/a.cc", '#include "journal/codes.h"', True),
        ("journal/a.cc", '#include "router/router.h"', False),
        ("journal/a.cc", '#include "../router/router.h"', False),
        ("gateway/a.h", "#include <tools/cli/a.h>", False),
        ("tools/sim/a.cc", '#include "gateway/http/server.h"', True),
        ("tools/sim/a.cc", '#include "gateway/call/call.h"', False),
        ("tools/sim/a.cc", '#include "router/router.h"', False),
        ("gateway/http/a.h", '#include "router/router.h"', False),
        ("router/a.cc", "#include <mutex>", True),
        ("router/a.cc", "#include <thread>", False),
        ("router/a.cc", "#include <sys/socket.h>", False),
        ("router/a.cc", "auto now = Clock::now();", False),
        ("gateway/a.cc", "auto now = Clock::now();", True),
    ],
)
def test_the_layering_check(repo, path, line, allowed):
    write(repo, path, line)
    result = script(repo, "check_layers.py")
    assert result.returncode == (0 if allowed else 1)
    assert result.stdout.startswith(f"{path}:1:") != allowed


EVERY_SOURCE = ["config/alone.cc", "tests/uses.cc"]


@pytest.mark.parametrize(
    ("changed", "base", "expected"),
    [
        ("config/alone.cc", "HEAD", ["config/alone.cc"]),
        ("config/new.cc", "HEAD", ["config/new.cc"]),
        ("config/inner.h", "HEAD", ["tests/uses.cc"]),
        ("README.md", "HEAD", []),
        (".clang-tidy", "HEAD", EVERY_SOURCE),
        ("README.md", "no-such-commit", EVERY_SOURCE),
        (None, "HEAD", EVERY_SOURCE),
    ],
)
def test_clang_tidy_gets_the_files_that_a_change_affects(repo, changed, base, expected):
    write(repo, "config/alone.cc", "")
    write(repo, "config/inner.h", "")
    write(repo, "config/outer.h", '#include "config/inner.h"')
    write(repo, "tests/uses.cc", '#include "config/outer.h"')
    git(repo, "add", ".")
    git(repo, "commit", "--message=Start")
    if changed:
        write(repo, changed, "// Changed.")
    result = script(repo, "affected_sources.py", LINT_BASE=base)
    assert (result.returncode, result.stdout.split()) == (0, expected)


SAME_NAME = "  constexpr int kLimit = 1;\n"  # Indented, so that it is not foreseen.


@pytest.mark.parametrize("at_fault", [None, "a", "c"])
@pytest.mark.parametrize("start", ["", SAME_NAME])
def test_checking_files_in_batches_finds_each_fault_and_no_other(repo, start, at_fault):
    tidy = find_program("clang-tidy-16", otherwise="no clang-tidy-16: Debian has that package")
    write(repo, ".clang-tidy", (ROOT / ".clang-tidy").read_text())
    paths = [repo / f"config/{name}.cc" for name in "abc"]
    for path in paths:
        name = "Misnamed" if path.stem == at_fault else path.stem
        write(repo, path, f"{start}void {name}() {{}}")
    entries = [
        {"directory": str(repo), "file": str(path), "command": f"c++ -o out -c {path}"}
        for path in paths
    ]
    write(repo, "build-lint/compile_commands.json", json.dumps(entries))
    result = script(repo, "tidy.py", tidy, "-p", "build-lint", stdin="\n".join(map(str, paths)))
    assert result.returncode == (1 if at_fault else 0)
    assert re.findall(r"(\w)\.cc:\d+:\d+: error", result.stdout) == ([at_fault] if at_fault else [])
