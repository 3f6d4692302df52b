"""Runs clang-tidy on the .cc files named on stdin. Its arguments are the command to run.

Nearly all of its time goes to the headers, so files with the same flags are first checked several
at once. A batch that fails, if only because two files use one name, is split until the fault is
one file's own. Run from the repo root, once build-lint has been configured.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BATCH = 12
# Roughly, what a line that is not indented defines.
DEFINED = re.compile(
    r"^(?:(?:class|struct) (\w+) [{:f]|using (\w+) =|[a-zA-Z][^(=\n]*? (\w+)(?:\(| =|\{))", re.M
)


def batches_of(paths: list[Path]) -> list[list[Path]]:
    entries = json.loads(Path("build-lint/compile_commands.json").read_text())
    flags = {Path(entry["file"]): re.sub(r" -o .*", "", entry["command"]) for entry in entries}
    names = {path: set(map("".join, DEFINED.findall(path.read_text()))) for path in paths}

    def fits(path: Path, batch: list[Path]) -> bool:
        is_alike = flags.get(path, path) == flags.get(batch[0], batch[0])
        return is_alike and len(batch) < BATCH and not any(names[path] & names[at] for at in batch)

    batches: list[list[Path]] = []
    for path in paths:
        if found := next((batch for batch in batches if fits(path, batch)), None):
            found.append(path)
        else:
            batches.append([path])
    return sorted(batches, key=len, reverse=True)


def faults_in(batch: list[Path]) -> list[str]:
    *others, last = batch
    included = [f"--extra-arg=--include={path}" for path in others]
    result = subprocess.run([*sys.argv[1:], *included, last], capture_output=True, text=True)
    if result.returncode == 0:
        return []
    if not others:
        return [result.stdout + result.stderr]
    return faults_in(batch[::2]) + faults_in(batch[1::2])


def main() -> int:
    paths = [Path(line).resolve() for line in sys.stdin.read().splitlines()]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        faults = [fault for found in pool.map(faults_in, batches_of(paths)) for fault in found]
    print(*faults, sep="", end="")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
