import shutil
import subprocess
import sys

import pytest

import ctxhealth
from ctxhealth import ContextPack, Monitor
from ctxhealth.packs import linking
from pack_scenarios import TASK, full_pack, linked
from store.recording import assistant, commit, plain_rows, rows, user

KEY = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.fixture(autouse=True)
def _no_earlier_offers():
    linking._offers.clear()


def pack_of(*documents, task="Help.", history=(), **options):
    pack = ContextPack(model="gpt-4o", token_budget=4_000, **options)
    for text in documents:
        pack.add(name=text[:9], content=text)
    if history:
        pack.add_messages(history)
    return pack.compile(task=task)


def send(*requests, session="s", **options):
    with Monitor(**options).run(session) as run:
        for messages in requests:
            run.model_call(messages, {"model": "gpt-4o"}).returned(assistant("Done."))


def test_sql_says_what_a_step_was_allowed_to_know(store):
    compiled = full_pack()
    send(compiled.to_messages())
    query = "SELECT name, status, source FROM pack_steps JOIN pack_items USING (pack_id) ORDER BY position"
    expected = [(each.item.name, each.status, each.item.source) for each in (*compiled.included, *compiled.excluded)]
    assert rows(query) == expected
    assert expected[-1] == ("archive", "excluded", None)
    assert rows("SELECT task, tokens, included, excluded FROM packs") == [(TASK, compiled.tokens, 5, 1)]
    assert plain_rows(store, query) == expected


def test_a_link_lasts_while_the_pack_is_whole():
    compiled = pack_of("Alpha.", "Beta.")
    first = compiled.to_messages()
    grown = [*first, assistant("Done."), user("More.")]
    send([user("Hello.")], first, grown, [{"role": "system", "content": "New."}, *grown], grown[1:])
    assert linked() == [(step, compiled.id) for step in (1, 2, 3)]


def test_only_the_pack_that_was_sent_is_linked():
    small, large, other = pack_of("Alpha."), pack_of("Alpha.", "Beta."), pack_of("Gamma.")
    requests = [each.to_messages() for each in (small, large, other)]
    send(requests[1], requests[0])
    assert linked() == [(0, large.id), (1, small.id)]
    assert rows("SELECT count(*) FROM packs") == [(2,)]


def test_each_turn_is_linked_to_its_own_pack():
    first = pack_of("Alpha.", task="One?")
    second = pack_of("Alpha.", task="Two?", history=[user("One?"), assistant("Done.")])
    send(first.to_messages(), second.to_messages())
    assert linked() == [(0, first.id), (1, second.id)]


def test_of_packs_that_say_the_same_the_one_last_offered_is_linked():
    first, second = pack_of("Alpha.", name="first"), pack_of("Alpha.", name="second")
    with Monitor().run("s") as run:
        for each in (first, second, first):
            run.model_call(each.to_messages(), {"model": "gpt-4o"}).returned(assistant("Done."))
    assert linked() == [(0, first.id), (1, second.id), (2, first.id)]


def test_a_phrase_or_a_later_pack_makes_no_link():
    pack_of(task="Help").to_messages()
    send([user("Help me move house.")], [user("Early.")])
    pack_of(task="Early.").to_messages()
    assert linked() == []


def test_a_pack_goes_to_the_store_of_the_step(tmp_path, store):
    compiled = pack_of("Alpha.")
    send(compiled.to_messages(), store=tmp_path / "other")
    assert rows("SELECT pack_id FROM packs", store=tmp_path / "other") == [(compiled.id,)]
    assert not store.exists()


def test_a_pack_is_recorded_once_whether_sent_or_not():
    compiled = pack_of("Alpha.")
    compiled.record()
    compiled.record()
    assert (rows("SELECT name FROM pack_items"), linked()) == ([("Alpha.",)], [])
    send([{"role": each.role, "content": each.text} for each in compiled.messages])
    assert (rows("SELECT name FROM pack_items"), linked()) == ([("Alpha.",)], [(0, compiled.id)])


@pytest.mark.parametrize("capture", ["redacted", "metadata"])
def test_the_capture_mode_applies(capture):
    pack = ContextPack(model="gpt-4o", token_budget=4_000, policy=ctxhealth.ContextPolicy(secrets="allow"))
    pack.add(name="notes", content="Plain words.", source=f"wiki/{KEY}", metadata={"hidden": "zebra"})
    compiled = pack.compile(task=f"Sign in with {KEY}")
    send(compiled.to_messages(), capture=capture)
    stored = str(rows("FROM packs JOIN pack_items USING (pack_id)"))
    assert linked() == [(0, compiled.id)]
    assert not any(text in stored for text in (KEY, "zebra", "Plain words"))
    assert [text in stored for text in ("Sign in", compiled.included[0].checksum)] == [capture == "redacted"] * 2


@pytest.mark.parametrize("write", [lambda pack: pack.record(), lambda pack: send(pack.to_messages())])
def test_a_secret_that_only_an_item_gives_away_is_masked_in_the_task(write):
    policy = ctxhealth.ContextPolicy(secrets="allow")
    write(pack_of('The login\npassword = "Xk29vLq84Tz"', task="Try Xk29vLq84Tz now.", policy=policy))
    [(task,)] = rows("SELECT task FROM packs")
    assert task.startswith("Try [secret:")


def test_sessions_share_a_packs_rows_until_the_store_is_deleted(store, monkeypatch):
    calls, real = [], linking.pack_rows
    monkeypatch.setattr(linking, "pack_rows", lambda *given: calls.append(1) or real(*given))
    messages = pack_of("Alpha.").to_messages()
    send(messages, session="a")
    send(messages, session="b")
    assert (len(linked()), len(calls)) == (2, 1)
    shutil.rmtree(store)
    send(messages, session="c")
    assert rows("SELECT session_id, name FROM pack_steps JOIN pack_items USING (pack_id)") == [("c", "Alpha.")]


def test_offers_are_bounded(monkeypatch):
    monkeypatch.setattr(linking, "MAX_BYTES", 5_000)
    packs = [pack_of(f"Document {n}. " * 50) for n in range(6)]
    requests = [each.to_messages() for each in packs]
    send(requests[0], requests[-1])
    assert linked() == [(1, packs[-1].id)]


def test_a_fault_in_linking_costs_no_step(monkeypatch, own_faults):
    monkeypatch.setattr(linking, "pack_rows", lambda *_: 1 / 0)
    send(pack_of("Alpha.").to_messages())
    commit()
    assert own_faults.pop("a step could not be linked to its pack") == 1
    assert rows("SELECT step, error FROM steps") == [(0, None)]


def test_a_pack_that_another_process_compiled_is_linked():
    code = (
        "import ctxhealth as c; print(c.ContextPack(token_budget=99, tokenizer=len).add('a', 'Hi').compile().to_json())"
    )
    saved = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    compiled = ctxhealth.CompiledPack.from_json(saved)
    send(compiled.to_messages())
    assert linked() == [(0, compiled.id)]
