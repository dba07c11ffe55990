from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from ctxhealth import Session, Step
from ctxhealth.formats.conversation import read
from ctxhealth.formats.pairing import pair_faults
from ctxhealth.formats.reader import Reader
from ctxhealth.sessions.changes import compare
from transcripts import assistant, exchange, system, user

EDITS = st.lists(
    st.tuples(st.sampled_from(["grow", "drop", "reword", "insert", "swap"]), st.integers(0, 30)), max_size=3
)


def requests(steps):
    history = [system("Be brief."), user("Start.")]
    for number, edits in enumerate(steps):
        for action, place in edits:
            at = place % len(history)
            if action == "grow":
                history = history + exchange("read", {"n": place}, "text")
            elif action == "drop" and len(history) > 1:
                history = history[:at] + history[at + 1 :]
            elif action == "reword":
                history = [*history[:at], history[at] | {"content": f"Version {number}."}, *history[at + 1 :]]
            elif action == "insert":
                history = [*history[:at], user("Go on."), *history[at:]]
            elif action == "swap":
                history = history[:at] + history[at : at + 2][::-1] + history[at + 2 :]
        yield history
        history = [*history, assistant(f"Reply {number}."), user("Go on.")]


@given(st.lists(EDITS, min_size=2, max_size=8))
def test_the_shortcuts_agree_with_reading_everything_afresh(steps):
    reader, previous, calls = Reader(), None, []
    for number, request in enumerate(requests(steps)):
        messages = reader.read(request).messages
        assert messages == read(request).messages
        change = compare(previous, Step(number=number, request=messages))
        old, new = Counter([*previous.request, previous.reply] if previous else ()), Counter(messages)
        assert Counter(message for _, message in change.removed) == old - new
        assert new - old <= Counter(message for _, message in change.added)
        assert all(messages[at] == message for at, message in change.added)
        previous = Step(
            number=number, request=change.step.request, reply=read([assistant(f"Reply {number}.")]).messages[0]
        )
        calls.append((request, f"Reply {number}."))

    still_broken = [
        f for f in Session.from_calls(calls).findings if f.kind == "broken_tool_pair" and not f.cleared_at_step
    ]
    assert still_broken or not pair_faults(messages, final=True)
