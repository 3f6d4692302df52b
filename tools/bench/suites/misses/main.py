"""Checks what `warmgate journal misses` predicts, and what renewals save. All of it is simulated.

The sessions are traces/ of github.com/callanjfox/kv-cache-tester (Apache-2.0), which its author
gathered at WEKA. Only those that no tuning used are played.

The status is 1 if the curve is off by over five points, or renewing does not lower the bill.
"""

import inspect
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from lib import command
from suites.fleet.sessions import RealSessions
from suites.misses.curve import curve
from suites.misses.renewals import renewals

MEASURES = {"curve": curve, "renewals": renewals}


def main() -> int:
    methods = [f"{name}: {inspect.getdoc(measure)}" for name, measure in MEASURES.items()]
    parser = command.new_parser("misses", "\n\n".join([str(__doc__).strip(), *methods]))
    parser.add_argument("--sessions", type=Path, metavar="DIR", required=True)
    parser.add_argument("--measure", choices=MEASURES, action="append", help="(default: all)")
    parser.add_argument("--tuning", action="store_true", help="play the sessions kept for tuning")
    options = parser.parse_args()
    tables, is_met = {}, True
    with TemporaryDirectory(prefix="warmgate-bench-") as folder:
        RealSessions(token_scale=1).link(options.sessions, options.tuning, Path(folder))
        for name in options.measure or MEASURES:
            tables[name], met = MEASURES[name](options.warmgate.absolute(), Path(folder))
            is_met &= met
            if not options.json:
                command.print_table(tables[name])
    if options.json:
        print(json.dumps(tables, indent=2))
    return 0 if is_met else 1


if __name__ == "__main__":
    command.run(main)
