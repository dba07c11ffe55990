import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import ctxhealth
from ctxhealth import ContextManager, InputError, SessionNotFoundError, StoreError
from ctxhealth.sessions.stores import open_store

RULE, OLD, NEW = "Never push to main.", "We decided to use MySQL.", "Actually, let's use PostgreSQL instead of MySQL."
TOKEN = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0eF1hJ3"


def manager(*said, **options):
    made = ContextManager(tokenizer="estimate", **options)
    for text in said:
        made.add_message(text)
    return made


def live(made):
    return [atom.text for atom in made.get_context_summary().atoms if not atom.is_data]


def user(text):
    return {"role": "user", "content": text}


def record(session_id, *calls, **options):
    with ctxhealth.Monitor(**options).run(session_id) as run:
        for request, reply in calls:
            run.model_call(request, {"model": "m"}).returned({"role": "assistant", "content": reply})


def test_nothing_is_written_unless_asked_for(store):
    made = manager(RULE)
    assert RULE in str(made.build_handover_package())
    manager(RULE, session_id="quiet", autosave=False).handover_to_new_session()
    assert not store.exists()
    made.save()
    assert live(manager(session_id=made.session_id)) == [RULE]


@pytest.mark.parametrize(
    "message",
    [
        RULE,
        user(RULE),
        user([{"type": "text", "text": RULE, "cache_control": {"type": "ephemeral"}}]),
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": RULE}]},
        ctxhealth.Message("user", (ctxhealth.Text(RULE),)),
    ],
)
def test_a_message_comes_in_any_format(message):
    made = manager("Hello", session_id="s")
    [atom] = made.add_message(message)
    assert (atom.kind, atom.text, atom.speaker) == ("constraint", RULE, "user")
    assert (atom.source.session_id, atom.source.index) == ("s", 1)


def test_text_from_a_tool_makes_no_rule():
    assert {atom.kind for atom in manager().add_message(f"Order A-1234. {RULE}", role="tool")} <= {"fact", "entity"}


@pytest.mark.parametrize(
    ("act", "place"),
    [
        (lambda: ContextManager(max_tokens=0), "max_tokens"),
        (lambda: ContextManager(session_id=""), "session_id"),
        (lambda: ContextManager(model=object()), "model"),
        (lambda: ContextManager(model_client=3), "model_client"),
        (lambda: ContextManager(tokenizer="nope"), "tokenizer"),
        (lambda: ContextManager(session_id="s", capture="metadata"), "capture"),
        (lambda: manager().add_message([user("a")]), "message"),
        (lambda: manager().add_message("a", role="robot"), "role"),
        (lambda: manager().add_message(user("a"), role="system"), "role"),
        (lambda: manager().add_message(None), "messages"),
        (lambda: manager().pin("missing"), "atom"),
        (lambda: manager().compute_drift(), "since"),
        (lambda: manager().compute_drift(3), "since"),
    ],
)
def test_bad_input_names_its_place(act, place, store):
    with pytest.raises(InputError, match=f"^{place}"):
        act()
    assert not store.exists()


def test_it_says_once_per_session_that_the_budget_is_filling():
    told = []
    made = manager(RULE, max_tokens=400, on_filling=told.append)
    assert not made.is_filling
    for _ in range(50):
        made.add_message("The weather was mild today.", role="assistant")
    [summary] = told
    assert 320 <= summary.tokens < 340
    assert "time to hand over" in str(summary)
    made.handover_to_new_session()
    assert not made.is_filling
    assert made.get_context_summary().tokens == made.received.tokens


def test_another_manager_picks_up_every_change():
    first = manager(RULE, OLD, NEW, "Always write tests.", "Never use tabs.", session_id="s")
    second = manager(session_id="s")
    named = {atom.text: atom for atom in second.atoms}
    second.pin(named[RULE])
    second.drop(named["Always write tests."].id)
    assert second.correct(named["Never use tabs."], "Never use spaces.").text == "Never use spaces."
    assert first.atoms == second.atoms == manager(session_id="s").atoms
    assert live(first) == [NEW, RULE, "Never use spaces."]
    rows = ctxhealth.sql("SELECT text, status, pinned FROM atoms WHERE session_id = 's'").fetchall()
    assert rows == [(atom.text, atom.status, atom.pinned) for atom in first.atoms]


def test_the_later_save_comes_after_the_earlier():
    slow = manager(NEW, session_id="s", autosave=False)
    manager(RULE, OLD, session_id="s")
    slow.save()
    again = manager(session_id="s")
    assert live(again) == [RULE, NEW]
    assert [atom.source.index for atom in again.get_context_summary().atoms if not atom.is_data] == [0, 2]


def test_racing_writers_lose_nothing():
    start = threading.Barrier(4)

    def write(writer):
        own = manager(session_id="s")
        start.wait()
        for number in range(20):
            own.add_message(f"Never delete the table t_{writer}_{number}.")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    summary = manager(session_id="s").get_context_summary()
    rules = [atom for atom in summary.atoms if atom.kind == "constraint"]
    assert summary.messages == 80
    assert sorted(atom.source.index for atom in rules) == list(range(80))


def test_a_save_holds_only_what_changed(store):
    manager(*(f"Never delete the table t_{number}." for number in range(100, 160)), session_id="s")
    entries = open_store(str(store)).shelves().items("handover/s")
    sizes = [len(str(entries[key])) for key in sorted(entries)]
    assert len(sizes) == 60
    assert sizes[-1] < 1.1 * sizes[0]


def test_a_deleted_store_is_filled_again(store):
    made = manager(RULE, OLD, session_id="s")
    shutil.rmtree(store)
    made.add_message(NEW)
    assert manager(session_id="s").get_context_summary() == made.get_context_summary()


def test_a_broken_store_does_not_stop_the_conversation(store, own_faults):
    made = manager(session_id="s")
    store.write_text("in the way")
    made.add_message(RULE)
    assert own_faults.pop("handover state is kept in memory until the store works again") == 1
    with pytest.raises(StoreError):
        made.handover_to_new_session()
    assert made.session_id == "s"
    store.unlink()
    made.save()
    assert live(manager(session_id="s")) == [RULE]


def test_a_newer_format_is_refused(store):
    open_store(str(store)).shelves().update("handover/s", "0000000000", lambda _: {"format": 2})
    with pytest.raises(StoreError, match="upgrade"):
        manager(session_id="s")


def test_a_handover_does_not_write_into_another_session():
    manager(OLD, session_id="taken")
    made = manager(RULE, session_id="s")
    for name in ("taken", "s"):
        with pytest.raises(InputError, match="session_id"):
            made.handover_to_new_session(session_id=name)
    assert (made.session_id, live(manager(session_id="taken"))) == ("s", [OLD])


def test_no_secret_reaches_the_disk(store):
    made = manager(f"Always deploy with the token {TOKEN}.", session_id="s")
    made.handover_to_new_session()
    made.add_message(f"Actually, never deploy with the token {TOKEN}.")
    written = b"".join(file.read_bytes() for file in store.iterdir())
    assert b"never deploy with" in written
    assert TOKEN.encode() not in written


def test_a_recorded_session_gives_what_its_context_has_lost():
    record("s", ([user(RULE), user(OLD)], "Fine."), ([user(NEW)], "Done."))
    assert live(ContextManager.from_session("s")) == [RULE, NEW]
    assert live(ContextManager.from_session(ctxhealth.Session.load("s"), session_id="copy")) == [RULE, NEW]


def test_a_recorded_message_is_taken_in_once():
    first = [user(f"{OLD} The token is {TOKEN}.")]
    second = [*first, {"role": "assistant", "content": "Fine."}, user(NEW)]
    manager(session_id="s").add_messages(first)
    record("s", (first, "Fine."))
    assert ContextManager.from_session("s").get_context_summary().messages == 2
    record("s", (second, "Done."))
    assert ContextManager.from_session("s").get_context_summary().messages == 4


def test_a_history_shown_to_another_agent_undoes_nothing():
    history = [user(OLD), {"role": "assistant", "content": "Fine."}, user(NEW)]
    for agent, request in (("planner", history), ("builder", history[:1])):
        with ctxhealth.session("s", agent=agent):
            record("s", (request, f"Done by {agent}."))
    assert live(ContextManager.from_session("s")) == [NEW]


def test_a_session_that_is_missing_or_has_no_content_is_refused():
    record("bare", ([user(RULE)], "Fine."), capture="metadata")
    with pytest.raises(InputError, match="keeps no content"):
        ContextManager.from_session("bare")
    with pytest.raises(SessionNotFoundError):
        ContextManager.from_session("missing")
