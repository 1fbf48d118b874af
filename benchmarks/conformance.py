"""Checks crawlerd's coverage, search, politeness, crash recovery and latency on real sites. Exit status 1 on failure."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.cases.conformance import coverage, crashes, latency, politeness

CHECKS = {
    "coverage": coverage.check,
    "politeness": politeness.check,
    "crashes": crashes.check,
    "latency": latency.check,
}
_PROBLEMS_SHOWN = 10


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.conformance", description=__doc__)
    parser.add_argument("--only", default=",".join(CHECKS), metavar="A,B", help="of %(default)s")
    names = parser.parse_args().only.split(",")
    if unknown := [name for name in names if name not in CHECKS]:
        parser.error(f"no check {unknown[0]!r}; choose from {', '.join(CHECKS)}")
    failures = 0
    for name in names:
        print(name, flush=True)
        with tempfile.TemporaryDirectory(prefix=f"bench-{name}-") as folder:
            for verdict in CHECKS[name](Path(folder)):
                failures += bool(verdict.problems)
                print(f"  {'FAIL' if verdict.problems else 'ok  '} {verdict.claim}", flush=True)
                for problem in verdict.problems[:_PROBLEMS_SHOWN]:
                    print(f"         {problem}")
                if len(verdict.problems) > _PROBLEMS_SHOWN:
                    print(f"         and {len(verdict.problems) - _PROBLEMS_SHOWN:,} more")
    print(f"{failures} failed." if failures else "All passed.")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
