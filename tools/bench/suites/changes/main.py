"""Measures fleets that change. The engines are simulated. The status is 1 if a target is missed."""

import inspect
import json
from pathlib import Path

from lib import command
from suites.changes.restart import restart
from suites.changes.roles import roles


def main() -> int:
    methods = [f"{measure.__name__}: {inspect.getdoc(measure)}" for measure in (restart, roles)]
    parser = command.new_parser("changes", "\n\n".join([str(__doc__), *methods]))
    parser.add_argument("--only", choices=("restart", "roles"), help="one measure")
    parser.add_argument("--sessions", type=Path, metavar="DIR", help="as for tools/bench/fleet")
    parser.add_argument("--seed", type=command.positive, default=202, help="(default: 202)")
    options = parser.parse_args()
    if options.only != "roles" and not options.sessions:
        parser.error("restart needs --sessions")
    binary, results = options.warmgate.absolute(), {}
    if options.only != "roles":
        results["restart"] = restart(binary, options.sessions, options.seed)
    if options.only != "restart":
        results["roles"] = roles(binary, options.seed)
    if options.json:
        print(json.dumps({name: rows for name, (rows, _) in results.items()}, indent=2))
    for rows, _ in [] if options.json else results.values():
        command.print_table(rows)
    return 0 if all(is_met for _, is_met in results.values()) else 1


if __name__ == "__main__":
    command.run(main)
