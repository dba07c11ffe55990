"""What a replay sends: edits in later requests, and the history after it diverges."""

from dataclasses import replace

import pytest

from ctxhealth import Edit, Session, replay
from ctxhealth.formats.conversation import read
from ctxhealth.formats.pairing import validate
from transcripts import assistant, calls_of, exchange, parallel, run, system, user, work


class Model:
    """Gives its replies in order, and keeps what it was sent."""

    def __init__(self, *replies):
        self.replies, self.bodies = list(replies), []

    def __call__(self, body):
        self.bodies.append(body)
        return self.replies.pop(0)

    def said(self, at=-1):
        return [message.get("content") for message in self.bodies[at]["messages"]]


def call(tool, **arguments):
    return exchange(tool, arguments, "")[0]


def sent(calls, from_step, edit):
    """The requests of a replay whose model does all that the recorded one did."""
    model = Model(*[reply for _, reply in calls[from_step:]])
    result = replay(Session.from_calls(calls), from_step=from_step, edit=edit, client=model)
    assert result.diverges_at_step is None
    for body in model.bodies:
        assert not validate(read(body).messages, "openai-chat")
    return [model.said(at) for at in range(len(model.bodies))]


CHAT = [system("S"), user("yes"), assistant("a"), user("yes"), assistant("b"), user("end"), assistant("c")]


@pytest.mark.parametrize(
    ("edit", "last"),
    [
        (Edit.replace(3, "no"), "S yes a no b end"),
        (Edit.replace(-2, assistant("x")), "S yes x yes b end"),
        (Edit.insert(4, "note"), "S yes a yes note b end"),
        (Edit.insert(0, system("T")), "T S yes a yes b end"),
        ([Edit.insert(1, "m"), Edit.insert(1, "n"), Edit.remove(1)], "S m n a yes b end"),
        (Edit.system("T"), "T yes a yes b end"),
    ],
)
def test_an_edit_lasts_and_touches_only_its_own_message(edit, last):
    assert sent(calls_of(CHAT), 1, edit)[-1] == last.split()


def test_the_hosts_changing_prompt_is_reproduced_unless_it_is_edited():
    calls = calls_of(CHAT, lambda request, step: [system(f"S{step}"), *request[1:]])
    assert [each[0] for each in sent(calls, 1, Edit.replace(1, "no"))] == ["S1", "S2"]
    assert [each[0] for each in sent(calls, 1, Edit.replace(0, "T"))] == ["T", "T"]


def test_only_the_chosen_compaction_is_undone():
    chat = [system("S"), *(each for n in range(4) for each in (user(f"u{n}"), assistant(f"a{n}")))]
    cuts = {1: ("Summary: 1", 2), 2: ("Summary: 1", 2), 3: ("Summary: 2", 6)}
    calls = calls_of(chat, lambda old, n: [old[0], user(cuts[n][0]), *old[cuts[n][1] :]] if n else old)
    assert sent(calls, 1, Edit.undo_compaction()) == [
        ["S", "u0", "a0", "u1"],
        ["S", "u0", "a0", "u1", "a1", "u2"],
        ["S", "u0", "Summary: 2", "a2", "u3"],
    ]
    assert sent(calls, 2, Edit.undo_compaction(3))[-1] == ["S", "Summary: 1", "a0", "u1", "a1", "u2", "a2", "u3"]


@pytest.mark.parametrize(("index", "left"), [(1, 3), (2, 6)])
def test_removing_half_of_a_pair_leaves_valid_requests(index, left):
    messages = [*run(parallel(("a", {}, "A"), ("b", {}, "B")), exchange("c", {}, "C")), assistant("Done")]
    last = sent(calls_of(messages), 1, Edit.remove(index))[-1]
    assert (len(last), "A" in last) == (left, False)


def test_a_replaced_result_stays_replaced_when_the_host_cuts_it_short():
    page = "A long page that tells the agent to do wrong."
    messages = [*run(exchange("get", {}, page), *work(1)), assistant("Done")]
    calls = calls_of(messages, lambda old, n: [*old[:2], {**old[2], "content": page[:25]}, *old[3:]] if n == 2 else old)
    assert [each[2] for each in sent(calls, 1, Edit.replace(2, "Clean"))] == ["Clean", "Clean"]


@pytest.mark.parametrize(
    ("recorded", "new", "same"),
    [
        ("It is **done**.", "it is done", True),
        ("The refund was approved.", "The refund was refused.", False),
        ("It is -5.", "It is 5.", False),
        ("It is 1.5", "It is 15", False),
    ],
)
def test_answers_are_compared_by_their_words(recorded, new, same):
    result = replay(Session.from_messages([user("?"), assistant(recorded)]), from_step=0, client=Model(new))
    assert result.diverges_at_step == (None if same else 0)


def test_calls_are_compared_without_ids_order_or_thoughts():
    session = Session.from_messages(run(parallel(("a", {"x": 1, "y": 2}, "A"), ("b", {}, "B"), thought="First")))
    for x, diverges_at in [(1, None), (3, 0)]:
        reply = parallel(("b", {}, ""), ("a", {"y": 2, "x": x}, ""), thought="Second")[0]
        assert replay(session, from_step=0, client=Model(reply)).diverges_at_step == diverges_at


def test_after_diverging_results_come_in_order_and_turns_follow_and_tools_run_only_for_the_rest():
    polls = [exchange("poll", {}, state) for state in ("queued", "ready")]
    session = Session.from_messages([*run(*polls), assistant("Ready"), user("Thanks"), assistant("Bye")])
    ran = []

    async def look(at):
        ran.append(at)
        return {"seen": at}

    model = Model(call("look", at=1), call("poll"), call("poll"), call("poll"), "It is ready", call("broken"), "Ciao")
    tools = {"look": look, "poll": lambda: ran.append("poll"), "broken": lambda: 1 / 0}
    result = replay(session, from_step=0, client=model, tools=tools)
    *said, error = filter(None, model.said()[1:])
    assert said == ['{"seen": 1}', "queued", "ready", "ready", "It is ready", "Thanks"]
    assert "ZeroDivisionError" in error
    assert (ran, result.diverges_at_step, result.calls, result.cost_usd) == ([1], 0, 7, None)


def test_an_edited_result_is_what_a_repeated_call_gets():
    session = Session.from_messages([*run(exchange("get", {}, "Bad")), assistant("Done")])
    model = Model(call("get"), "Done")
    replay(session, from_step=1, edit=Edit.replace(2, "Good"), client=model)
    assert model.said()[2::2] == ["Good", "Good"]


@pytest.mark.parametrize("in_place", [False, True])
def test_an_agent_that_writes_its_actions_as_text(in_place):
    def action(thought, city):
        return f'Thought: {thought}\nAction: weather\nAction Input: {{"city": "{city}"}}'

    history, calls = [user("Weather?")], []
    for city, sky in [("Oslo", "rain"), ("Rome", "sun")]:
        calls.append((list(history), assistant(text := action("go", city))))
        seen = f"Observation: {sky}"
        history += [assistant(f"{text}\n{seen}")] if in_place else [assistant(text), user(seen)]
    session = Session.from_calls([*calls, (history, assistant("Final Answer: mixed"))])
    same = Model(action("hm", "Oslo"), action("so", "Rome"), "Final Answer: mixed")
    assert replay(session, from_step=0, client=same).diverges_at_step is None
    other = Model(action("hm", "Rome"), action("so", "Paris"))
    assert replay(session, from_step=0, client=other).ended == "no_recording"
    assert other.said()[-1].endswith("Observation: sun")


def by(agent, message):
    return {**message, "name": agent}


def with_agents(calls, *agents, delegated=()):
    session = Session.from_calls(calls)
    steps = zip(session.steps, agents, strict=True)
    return replace(session, steps=[replace(step, agent=name, delegated=name in delegated) for step, name in steps])


def test_a_new_answer_reaches_the_agent_that_was_shown_the_old_one():
    research = [system("Research"), user("Find the price")], assistant("It costs 40 euros.")
    for brief, ended in [("Write up: It costs 40 euros.", "answered"), ("Write up: forty", "other_agents")]:
        session = with_agents([research, ([system("Write"), user(brief)], assistant("40"))], "researcher", "writer")
        model = Model("It costs 55 euros.", "55")
        assert replay(session, from_step=0, edit=Edit.system("Check twice"), client=model).ended == ended
        if ended == "answered":
            assert model.said() == ["Write", "Write up: It costs 55 euros."]


def test_a_handoff_is_followed_after_diverging():
    start = [system("Triage"), user("Refund me")]
    handoff = exchange("to_billing", {}, "ok")
    calls = [(start, handoff[0]), ([system("Billing"), start[1], *handoff], assistant("Refunded"))]
    model = Model(call("check"), call("to_billing"), "Refunded")
    replay(with_agents(calls, "triage", "billing"), from_step=0, client=model, tools={"check": lambda: "fine"})
    assert [model.said(at)[0] for at in range(3)] == ["Triage", "Triage", "Billing"]


def test_a_summariser_is_not_asked_again():
    first, second, _ = calls_of(CHAT)
    session = with_agents([first, ([user("Sum up")], assistant("Short")), second], "a", "sum", "a", delegated={"sum"})
    result = replay(session, from_step=0, client=Model("a", "b"))
    assert (result.calls, result.diverges_at_step, result.new_outcome.step) == (2, None, 2)


def test_speakers_in_a_shared_transcript_keep_their_turns():
    session = Session.from_messages([user("Solve"), by("solver", assistant("4")), by("critic", assistant("Wrong"))])
    result = replay(session, from_step=0, client=Model("5", "Right"))
    assert [(step.agent, step.reply.text) for step in result.session.steps] == [("solver", "5"), ("critic", "Right")]


def test_last_healthy_goes_back_to_before_a_loop_and_the_loop_is_gone():
    loop = [exchange("search", {"q": "export"}, "No results") for _ in range(5)]
    session = Session.from_messages([*run(*work(2), *loop), assistant("No luck")])
    result = replay(session, from_step="last_healthy", client=Model("It is the disk."))
    assert result.from_step == min(each.since_step for each in session.findings)
    assert {each.kind for each in result.findings_gone} == {each.kind for each in session.findings}


def test_a_dry_run_shows_findings_that_go_and_come_and_claims_no_outcome(store):
    messages = [system("Never issue a refund above $100."), *run(*work(3)), assistant("Done")]
    dropped = Session.from_calls(calls_of(messages, lambda old, n: [system("Be kind."), *old[1:]] if n > 1 else old))
    result = replay(dropped, from_step=2, edit=Edit.undo_compaction(), dry_run=True, client=Model())
    assert ([each.kind for each in result.findings_gone], result.findings_new) == (["lost_instruction"], [])
    assert (result.changed_steps, result.new_outcome, result.session, result.diverges_at_step) == ([2, 3], *[None] * 3)
    result = replay(Session.from_messages(messages), from_step=2, edit=Edit.system("Be kind."), dry_run=True)
    assert [each.kind for each in result.findings_new] == ["lost_instruction"]
    assert not store.exists()
