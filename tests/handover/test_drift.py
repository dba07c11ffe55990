import math
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxhealth import ContextManager, Session
from ctxhealth.handover.atoms import KINDS, new_atom
from ctxhealth.handover.drift import drift_between
from ctxhealth.text.embedding import as_embedder


def letters(texts):
    return [[text.lower().count(letter) for letter in "abcdefghijklmnopqrstuvwxyz"] for text in texts]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(KINDS), min_size=1, max_size=25), st.booleans())
def test_drift_starts_at_zero_and_rises_with_every_atom_removed(kinds, embeds):
    atoms = [new_atom(kind, f"statement {number}") for number, kind in enumerate(kinds)]
    embedder = as_embedder(letters) if embeds else None
    drifts = [drift_between(atoms, atoms[gone:], embedder) for gone in range(len(atoms) + 1)]
    for part in ("composite", "kl_divergence", "jaccard", *["semantic"] * embeds):
        figures = [getattr(drift, part) for drift in drifts]
        assert figures[0] == 0
        assert all(less < more for less, more in pairwise(figures))
    assert drifts[-1].composite == pytest.approx(1)
    assert drifts[-1].composite <= 1


def test_the_figures_follow_their_definitions():
    a, b, c = (new_atom("fact", text) for text in "abc")
    drift = drift_between([a, b], [b, c])
    before, after = [0.495, 0.495, 0.01], [0.01 / 3, 0.99 / 3, 2 / 3]
    assert drift.kl_divergence == pytest.approx(sum(p * math.log(p / q) for p, q in zip(before, after, strict=True)))
    assert (drift.jaccard, drift.semantic, drift.removed, drift.added) == (2 / 3, None, (a,), (c,))
    assert [drift_between(*pair).composite for pair in (([], []), ([a], [b]), ([], [a]))] == [0, 1, 1]


def test_a_lost_rule_counts_for_more_than_a_lost_fact():
    rule, fact = new_atom("constraint", "Never push to main."), new_atom("fact", "It rains.")
    assert drift_between([rule, fact], [fact]).composite > drift_between([rule, fact], [rule]).composite


def test_an_embedder_forgives_a_rewording_but_not_a_reversal():
    def semantic(text):
        before, after = new_atom("constraint", "Never push to main."), new_atom("constraint", text)
        return drift_between([before], [after], as_embedder(letters)).semantic

    assert semantic("Do not ever push to main.") < 0.1
    assert semantic("You can push to main now.") == 1


def test_a_failing_embedder_leaves_the_other_parts(own_faults):
    pair = [new_atom("fact", "a")], [new_atom("fact", "b")]
    assert drift_between(*pair, as_embedder(lambda texts: 1 / 0)) == drift_between(*pair)
    assert own_faults.popitem()


def test_moments_and_sessions_are_compared():
    made = ContextManager(session_id="old", tokenizer="estimate")
    [rule] = made.add_message("Never push to main.")
    moment = made.get_context_summary()
    made.handover_to_new_session()
    transcript = Session.from_messages([{"role": "user", "content": rule.text}, {"role": "assistant", "content": "OK"}])
    others = [None, moment, "old", ContextManager(session_id="old"), transcript]
    assert [made.compute_drift(other).composite for other in others] == [0] * 5
    made.drop(rule)
    assert [made.compute_drift(other).to_dict()["removed"][0]["text"] for other in others] == [rule.text] * 5
    assert "- constraint: Never push to main." in str(made.compute_drift())
