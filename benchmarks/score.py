"""Score ctxhealth on real agent runs, beside an obvious baseline. Exits 1 if a bound is missed."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from scoring.corpus import DEFAULT_CORPUS, Corpus
from scoring.measures import MEASURES
from scoring.systems import Baseline, Product

DEFAULT_MEASURES = ["quiet", "planted", "attribute", "compress", "handover", "tools"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="score", description=__doc__)
    parser.add_argument("measures", nargs="*", help=f"any of {', '.join(MEASURES)}")
    parser.add_argument("--corpus", type=Path, default=DEFAULT_CORPUS)
    parser.add_argument("--embeddings", action="store_true", help="give ctxhealth its local embedder")
    parser.add_argument("--baseline-only", action="store_true")
    args = parser.parse_args()

    if unknown := set(args.measures) - set(MEASURES):
        parser.error(f"no such measure: {', '.join(sorted(unknown))}")

    corpus = Corpus(args.corpus)
    system = Baseline() if args.baseline_only else Product(args.embeddings)
    missed = []
    print(f"{'percent':64} {'scored':>7} {'baseline':>9}  bound")
    for measure in (MEASURES[name] for name in args.measures or DEFAULT_MEASURES):
        for figure, baseline in zip(measure(system, corpus), measure(Baseline(), corpus), strict=True):
            bound = (
                f">= {figure.at_least}" if figure.at_least else f"<= {figure.at_most}" if figure.at_most < 100 else ""
            )
            print(f"{figure.name:64} {figure.value:7.1f} {baseline.value:9.1f}  {bound}", flush=True)
            if not figure.at_least <= figure.value <= figure.at_most:
                missed.append(f"{figure.name.strip()} {figure.value:.1f} ({bound})")
    print(f"{len(missed)} missed: " + "; ".join(missed) if missed else "every bound met")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
