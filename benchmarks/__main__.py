"""Time the same code under tinygrad_cnn and PyTorch. A ratio is PyTorch's figure over ours."""

import argparse
import importlib.util
import platform
from collections import defaultdict
from pathlib import Path

from benchmarks import report
from benchmarks.measure import GROUPS, Options, median_rows, mnist_files


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)} (default: all)")
    parser.add_argument(
        "--only", nargs="+", default=[], metavar="WORD", help="time only steps named with a WORD"
    )
    parser.add_argument("--rounds", type=int, default=3, help="processes for each library (3)")
    parser.add_argument("--runs", type=int, default=1, help="whole runs to take the median of (1)")
    parser.add_argument("--data", type=Path, default="data", help="holds MNIST/raw/ (data)")
    parser.add_argument("--write", action="store_true", help="update the results in the docs")
    args = parser.parse_args()

    groups = args.groups or list(GROUPS)
    if unknown := set(groups) - GROUPS.keys():
        parser.error(f"no group named {', '.join(unknown)}; choose from {', '.join(GROUPS)}")
    if min(args.rounds, args.runs) < 1:
        parser.error("--rounds and --runs must be at least 1")
    if args.write and (args.groups or args.only):
        parser.error("--write replaces all the results, so it takes no groups and no --only")
    if importlib.util.find_spec("torch") is None:
        parser.error("PyTorch is not installed; run: pip install torch")
    if "script" in groups and not mnist_files(args.data):
        problem = f"the script group needs MNIST in {args.data}/MNIST/raw; pass --data"
        if args.groups or args.write:
            parser.error(problem)
        print(f"Left out: {problem}.")
        groups.remove("script")

    if "families_avx2" in groups and platform.machine().lower() not in ("x86_64", "amd64"):
        if args.groups or args.write:
            parser.error("the families_avx2 group needs an x86 processor")
        groups.remove("families_avx2")

    print(report.machine())
    options, runs = Options(args.rounds, args.only, args.data), defaultdict(list)
    for group in groups * args.runs:
        if rows := GROUPS[group].measure(options):
            runs[group].append(rows)
            print(f"\n{report.table(group, rows)}", flush=True)
    results = {group: median_rows(its_runs) for group, its_runs in runs.items()}
    if not results:
        parser.error(f"no row is named with {' or '.join(args.only)}")
    if results.keys() >= report.FAMILIES.keys():
        print(f"\n{report.family_table(results)}")
    if "sweep" in results:
        print(f"\n{report.sweep_summary(results['sweep'])}")
    if args.write:
        report.write(results)


if __name__ == "__main__":
    main()
