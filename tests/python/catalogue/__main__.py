"""Compares the catalogue with NumPy on more inputs than the tests do."""

import argparse
import itertools
import sys

from catalogue import cases
from catalogue.compare import departures
from catalogue.inputs import DTYPES, LAYOUTS, Draw


def main():
    parser = argparse.ArgumentParser(prog="python -m catalogue", description=__doc__)
    parser.add_argument("chosen", nargs="*", metavar="NAME", help="functions or families; default: all")
    parser.add_argument("--seeds", type=int, default=1, help="how many")
    parser.add_argument("--sizes", nargs="+", type=int, default=[Draw.size])
    parser.add_argument("--dtypes", nargs="+", choices=[*DTYPES, "all"], default=[Draw.dtype])
    parser.add_argument("--layouts", nargs="+", choices=[*LAYOUTS, "all"], default=[Draw.layout])
    parser.add_argument("--specials", action="store_true", help="put NaN and infinities among floats")
    parser.add_argument("--target", default="openmp")
    parser.add_argument("--hide-refusals", action="store_true", help="count them, but pass")
    options = parser.parse_args()
    chosen = cases(options.chosen)
    dtypes = DTYPES if "all" in options.dtypes else options.dtypes
    layouts = LAYOUTS if "all" in options.layouts else options.layouts
    total = wrong = refused = 0
    for settings in itertools.product(range(options.seeds), options.sizes, dtypes, layouts):
        total += len(chosen)
        for case, problem in departures(chosen, Draw(*settings, options.specials), options.target):
            is_refusal = problem.startswith("refused")
            refused += is_refusal
            wrong += not is_refusal
            if not (is_refusal and options.hide_refusals):
                print(*settings, f"{case.source}: {problem}"[:300], flush=True)
    print(f"{total - wrong - refused} agree, {wrong} differ, {refused} are refused")
    return 1 if wrong or not total or (refused and not options.hide_refusals) else 0


if __name__ == "__main__":
    sys.exit(main())
