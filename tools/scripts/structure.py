"""Finds cycles among folders, and classes that are spread over several source files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

from source_tree import included_by, lines_of

NAMESPACE = re.compile(r"^namespace (warmgate[\w:]*) \{", re.M)
DEFINITION = re.compile(r"^(?:class|struct) (\w+) (?:final )?[{:]", re.M)
DECLARATION = re.compile(r"^(?:class|struct) (\w+);", re.M)
METHOD = re.compile(r"^(?:\w[^(=\n]*? )?([A-Z]\w*(?:::[A-Z]\w*)*)::~?\w+\(", re.M)


def names_in(path: str, pattern: re.Pattern[str]) -> set[str]:
    """What the pattern captures, each with the namespace that it stands in."""
    parts = NAMESPACE.split(Path(path).read_text(encoding="utf-8"))
    return {
        f"{namespace}::{name}"
        for namespace, text in zip(parts[1::2], parts[2::2], strict=True)
        for name in pattern.findall(text)
    }


def uses(paths: list[str]) -> Iterator[tuple[str, str]]:
    """Each file with each header that it needs. A forward declaration is a use too."""
    headers = {path for path in paths if path.endswith(".h")}
    homes = {name: path for path in sorted(headers) for name in names_in(path, DEFINITION)}
    for path in paths:
        included = {included_by(line) for line in lines_of(path)}
        declared = {homes.get(name) for name in names_in(path, DECLARATION)}
        for header in sorted(headers & (included | declared)):
            yield path, header


def parting(user: str, used: str) -> tuple[str, str] | None:
    """Where two paths part: each goes on to a subfolder, or to a file beside the subfolders."""
    a, b = (Path(path).parts for path in (user, used))

    def cut(parts: tuple[str, ...], at: int) -> str:
        return "/".join(parts[: at + 1]) + ("/" if at + 1 < len(parts) else "")

    steps = ((cut(a, at), cut(b, at)) for at in range(min(len(a), len(b))))
    return next((step for step in steps if step[0] != step[1]), None)


def cycles(paths: list[str]) -> Iterator[str]:
    """Files of a folder that has no subfolders may need each other, and nothing else may."""
    branching = {folder for path in paths for folder in Path(path).parent.parents}
    reasons: dict[tuple[str, str], str] = {}
    for user, used in uses(paths):
        if (edge := parting(user, used)) and Path(edge[0]).parent in branching:
            reasons.setdefault(edge, f"{user} uses {used}")
    while True:
        graph: TopologicalSorter[str] = TopologicalSorter()
        for user, used in reasons:
            graph.add(user, used)
        try:
            graph.prepare()
            return
        except CycleError as error:
            edges = pairwise(reversed(error.args[1]))
            yield "a cycle: " + ", and ".join(reasons.pop(edge) for edge in edges)


def spread_classes(paths: list[str]) -> Iterator[str]:
    sources = defaultdict(list)
    for path in paths:
        if path.endswith(".cc"):
            for name in names_in(path, METHOD):
                sources[name].append(path)
    for name, found in sorted(sources.items()):
        if len(found) > 1:
            yield f"{name} is spread over {' and '.join(found)}: split the class, not just its file"
