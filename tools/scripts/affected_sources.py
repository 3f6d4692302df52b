"""Prints the .cc files that a change can affect, or all when it cannot tell what changed.

The change is everything since LINT_BASE, or else since the branch left its upstream, with edits
that are not committed. Run from the repo root.
"""

import os
import subprocess
import sys

from source_tree import cpp_files, git, included_by, lines_of

AFFECTS_EVERY_FILE = (".clang-tidy", "cmake/")


def changed_files() -> set[str]:
    """Empty if there is nothing to compare with, as in a new clone."""
    try:
        [base] = git("merge-base", "HEAD", os.environ.get("LINT_BASE", "@{upstream}"))
    except subprocess.CalledProcessError:
        return set()
    edited = git("diff", "--name-only", "--no-renames", base)
    return {*edited, *git("ls-files", "--others", "--exclude-standard")}


def with_includers(changed: set[str], files: list[str]) -> set[str]:
    includes = {path: {included_by(line) for line in lines_of(path)} for path in files}
    affected = set(changed)
    while more := {path for path in files if includes[path] & affected} - affected:
        affected |= more
    return affected


def main() -> None:
    files, changed = cpp_files(), changed_files()
    sources = [path for path in files if path.endswith(".cc")]
    selected = sources
    if changed and not any(path.startswith(AFFECTS_EVERY_FILE) for path in changed):
        affected = with_includers(changed, files)
        selected = [path for path in sources if path in affected]
    print(f"{len(selected)} of {len(sources)} source files to check", file=sys.stderr)
    for path in selected:
        print(path)


if __name__ == "__main__":
    main()
