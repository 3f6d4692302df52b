"""Checks that each folder uses only what the architecture allows it. Run from the repo root."""

import re
import sys
from collections.abc import Iterator

from source_tree import cpp_files, included_by, lines_of
from structure import cycles, spread_classes

LAYERS = ["config", "journal", "router", "gateway", "tools", "tests"]
SIMULATOR_MAY_USE = ("gateway/net/", "gateway/http/")
ROUTER_INTERFACE = re.compile(r"router/(protocol/.*|[^/]*)")

# A mutex is allowed: it guards the router without making it act by itself.
IMPURE_HEADER = re.compile(
    r"(thread|future|condition_variable|ctime|fstream|(pthread|time|unistd|netdb|poll)\.h"
    r"|(sys|netinet|arpa|event2)/.*)"
)
IMPURE_CODE = re.compile(
    r"\w*[Cc]lock::now\b|\b(clock_gettime|gettimeofday|random_device|getrandom)\b"
    r"|\bstd::(j?thread|this_thread|async|time|rand)\b"
)


def include_fault(path: str, header: str) -> str | None:
    layer, used_layer = path.split("/")[0], header.split("/")[0]
    if ".." in header.split("/"):
        return "includes start at the repo root"
    if used_layer in LAYERS[LAYERS.index(layer) + 1 :]:
        return f"{layer}/ may include only the folders before it"
    if (
        path.startswith(("tools/sim/", "tools/trial/"))
        and used_layer in ("router", "gateway")
        and not header.startswith(SIMULATOR_MAY_USE)
    ):
        return "the simulator and the load client stay independent of the gateway that they test"
    if path.startswith(SIMULATOR_MAY_USE) and used_layer == "router":
        return "the simulator uses this folder, so it must not bring in router/"
    if layer == "gateway" and used_layer == "router" and not ROUTER_INTERFACE.fullmatch(header):
        return "gateway/ uses only router/protocol/ and the headers at the top of router/"
    if layer == "router" and IMPURE_HEADER.fullmatch(header):
        return "router/ has no clock, socket, file or thread"
    return None


def faults_in(path: str) -> Iterator[str]:
    if path.split("/")[0] not in LAYERS:
        yield f"{path}: C++ belongs in one of {', '.join(LAYERS)}"
        return
    for number, line in enumerate(lines_of(path), start=1):
        if (header := included_by(line)) and (fault := include_fault(path, header)):
            yield f"{path}:{number}: {header}: {fault}"
        if path.startswith("router/") and (use := IMPURE_CODE.search(line.split("//")[0])):
            yield f"{path}:{number}: {use[0]}: router/ is handed its time and seed, on any thread"


def main() -> int:
    paths = cpp_files()
    faults = [fault for path in paths for fault in faults_in(path)]
    source = [path for path in paths if not path.startswith("tests/")]
    faults += [*cycles(source), *spread_classes(source)]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
