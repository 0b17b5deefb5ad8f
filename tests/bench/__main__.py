"""Runs the areas, prints a table, and writes bench.json into the build folder."""

import argparse
import importlib
import json
import pkgutil
import sys

from harness import BUILD, SANITIZED, build_image, isolate_network

from . import areas
from .context import Bench
from .results import Result, table


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(areas.__path__)]
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"of: {', '.join(known)}")
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.areas) - set(known):
        parser.error(f"no such area: {', '.join(sorted(unknown))}")
    if SANITIZED:
        print("This build has sanitizers: its figures mean nothing.", file=sys.stderr)

    build_image()
    isolate_network()
    bench = Bench(arguments.quick)
    results: list[Result] = []
    try:
        for name in arguments.areas or known:
            print(f"Measuring {name}...", file=sys.stderr)
            for result in importlib.import_module(f"{areas.__name__}.{name}").measure(bench):
                results.append(result)
    finally:
        print(table(results))
    path = BUILD / "bench.json"
    path.write_text(json.dumps([result.as_json() for result in results], indent=2) + "\n")
    print(f"\nGuests ran on {bench.accelerator}. The figures are also in {path}.")


main()
