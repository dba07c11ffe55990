"""How well the ranked guess finds the decisive mistake in Who&When logs that its weights were not fitted on.

CORPUS names the folder that `scoring/build_corpus.py` wrote. The weights are those of a conditional logit with a ridge
penalty, refitted in repeated cross-validation that keeps the logs of one task together.

The signals are not chosen again in each fold. They were picked from 28 candidates with all these logs in view, so the
cross-validated figures still flatter by a few points. The candidates: position (absolute, relative, among the speaker's
own turns, opening, last, the speaker's first, continuing a turn, first action); role (executor, coordinator, share of
the text, wrote most); size (words, few words); novelty (new words, their share, restating the task); origin (of the
answer's words, of its numbers, of repeated numbers, of either); an admitted assumption; an action that was run; failure
(of the action, never mended, just before, just before and ignored, in the reply itself).
"""

import random
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ctxhealth import Session
from ctxhealth.diagnosis.guessing import WEIGHTS, guesses
from ctxhealth.diagnosis.signals import signals
from ctxhealth.sessions.timeline import timeline
from scoring.corpus import DEFAULT_CORPUS, Corpus, Record
from scoring.systems import Baseline

FOLDS = 5
REPEATS = 10
# A standard normal prior on each weight. It was not tuned.
RIDGE = 1.0
# Newton's method has settled well before this.
ITERATIONS = 6
BANDS = (0, 0.05, 0.1, 0.2, 0.3, 0.45, 1)


class Case(NamedTuple):
    """`strengths` has a row for each step and a column for each signal; `places` are the steps' message indexes."""

    log: Record
    places: list[int]
    strengths: np.ndarray
    shipped: list[int]

    @property
    def cause(self) -> int:
        return self.places.index(self.log["cause_index"])

    def probabilities(self, weights: np.ndarray) -> np.ndarray:
        odds = np.exp(self.strengths @ weights)
        return odds / odds.sum()

    def ranking(self, weights: np.ndarray) -> list[int]:
        return [self.places[row] for row in np.argsort(-self.probabilities(weights), kind="stable")]


def case_of(log: Record) -> Case:
    moments = timeline(Session.from_messages(log["messages"]))
    read = signals(moments, log["question"])
    rows = [[sum(each.strength for each in found if each.kind == kind) for kind in WEIGHTS] for _, found in read]
    shipped = [len(guess.moment.step.request) for guess in guesses(moments, log["question"])]
    return Case(log, [len(moment.step.request) for moment, _ in read], np.array(rows, float), shipped)


def fit(cases: Sequence[Case]) -> np.ndarray:
    weights = np.zeros(len(WEIGHTS))
    for _ in range(ITERATIONS):
        slope, curvature = -RIDGE * weights, RIDGE * np.eye(len(weights))
        for case in cases:
            chances = case.probabilities(weights)
            centred = case.strengths - chances @ case.strengths
            slope += centred[case.cause]
            curvature += (centred.T * chances) @ centred
        weights += np.linalg.solve(curvature, slope)
    return weights


def held_out(cases: Sequence[Case]) -> list[tuple[Case, np.ndarray]]:
    """Each case once per repeat, with weights that were fitted without its task."""
    pairs = []
    for seed in range(REPEATS):
        tasks = sorted({case.log["task"] for case in cases})
        random.Random(seed).shuffle(tasks)
        for fold in range(FOLDS):
            hidden = set(tasks[fold::FOLDS])
            weights = fit([case for case in cases if case.log["task"] not in hidden])
            pairs += [(case, weights) for case in cases if case.log["task"] in hidden]
    return pairs


def print_accuracy(method: str, rankings: Sequence[tuple[Record, list[int]]]) -> None:
    for name in ("all", *sorted({log["set"] for log, _ in rankings})):
        hits = [
            (
                log["messages"][blamed[0]]["name"].lower() == log["cause_agent"].lower(),
                log["cause_index"] == blamed[0],
                log["cause_index"] in blamed[:3],
            )
            for log, blamed in rankings
            if name in ("all", log["set"])
        ]
        print(f"{method:28}{name:20}" + "".join(f"{share:8.1f}" for share in 100 * np.mean(hits, axis=0)))


def print_calibration(title: str, forecasts: Sequence[tuple[float, bool]]) -> None:
    print(f"\n{title:32}{'steps':>8}{'stated':>8}{'right':>8}")
    for low, high in pairwise(BANDS):
        if band := [each for each in forecasts if low < each[0] <= high]:
            stated, right = 100 * np.mean(band, axis=0)
            print(f"{f'{low:.0%} to {high:.0%}':32}{len(band) / REPEATS:8.0f}{stated:8.1f}{right:8.1f}")
    stated, right = 100 * np.mean(forecasts, axis=0)
    print(f"{'all':32}{len(forecasts) / REPEATS:8.0f}{stated:8.1f}{right:8.1f}")


def main() -> None:
    logs = Corpus(DEFAULT_CORPUS).load("failures")
    cases = [case_of(log) for log in logs]
    weights, unseen = fit(cases), held_out(cases)

    print(f"{'signal':14}{'shipped':>8}{'fitted':>8}")
    for (kind, shipped), fitted, occurs in zip(
        WEIGHTS.items(), weights, np.vstack([case.strengths for case in cases]).any(axis=0), strict=True
    ):
        print(f"{kind:14}{shipped:8.1f}" + (f"{fitted:8.2f}" if occurs else "  never occurs in these logs"))

    print(f"\n{f'percent of {len(logs)} logs':48}{'agent':>8}{'step':>8}{'top 3':>8}")
    print_accuracy("baseline", [(log, Baseline().blamed_messages(log["messages"], log["question"])) for log in logs])
    print_accuracy("in sample, shipped weights", [(case.log, case.shipped) for case in cases])
    print_accuracy("in sample, fitted weights", [(case.log, case.ranking(weights)) for case in cases])
    print_accuracy("cross-validated", [(case.log, case.ranking(fitted)) for case, fitted in unseen])

    forecasts = [
        [(chance, row == case.cause) for row, chance in enumerate(case.probabilities(fitted))]
        for case, fitted in unseen
    ]
    print_calibration("cross-validated, every step", [each for steps in forecasts for each in steps])
    print_calibration("cross-validated, first guess", [max(steps, key=lambda each: each[0]) for steps in forecasts])


if __name__ == "__main__":
    main()
