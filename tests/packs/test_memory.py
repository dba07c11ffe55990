import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from ctxhealth import InputError, StoreError, flush, sql
from ctxhealth.packs.memory import Memory
from ctxhealth.sessions.stores import open_store
from store.recording import chat, held_elsewhere, program


@pytest.fixture(params=[False, True], ids=["passing", "durable"])
def memory(request):
    return Memory(durable=request.param)


def keys(notes):
    return [note.key for note in notes]


def test_a_note_comes_back_exactly(memory):
    metadata = {"seen": [1, 2]}
    added = memory.add("naïve \0 \ud800 'x'", key="a'; --", tags=["b", "a", "b"], metadata=metadata)
    metadata["seen"].append(3)
    assert memory.get("a'; --") == added
    assert (added.content, added.tags, added.metadata) == ("naïve \0 \ud800 'x'", ("a", "b"), {"seen": [1, 2]})


def test_a_key_is_replaced_and_keeps_its_birth(memory):
    first, second = memory.add("Tea.", key="drink"), memory.add("Coffee.", key="drink")
    assert memory.search() == [second]
    assert first.created_at == second.created_at < second.updated_at


def test_the_same_text_is_kept_once(memory):
    assert memory.add("Tea.").key == memory.add("Tea.").key != memory.add("Coffee.").key
    assert len(memory.search()) == 2


def test_search_ranks_filters_and_sees_changes(memory):
    memory.add("Invoices go out on Mondays.", key="a", tags=["billing", "dates"])
    memory.add("Late invoices carry a fee.", key="b", tags=["billing"])
    memory.add("Lisbon.", key="home-address")
    assert keys(memory.search("fee for a late invoice")) == ["b", "a"]
    assert keys(memory.search("fee for a late invoice", limit=1)) == ["b"]
    assert keys(memory.search("invoice", tags=["billing", "dates"])) == ["a"]
    assert keys(memory.search("address")) == ["home-address"]
    assert keys(memory.search()) == ["home-address", "b", "a"]
    assert memory.search("volcano") == []
    assert [memory.delete("b"), memory.delete("b")] == [True, False]
    assert keys(memory.search("fee for a late invoice")) == ["a"]


def test_an_embedder_finds_a_note_that_shares_no_word():
    memory = Memory(embedder=lambda texts: [[0.0, 1.0] if "Tea" in text else [1.0, 0.0] for text in texts])
    memory.add("Tea.", key="x")
    memory.add("Drives a Fiat.", key="y")
    assert keys(memory.search("car", limit=1)) == ["y"]


@pytest.mark.parametrize(
    ("call", "place"),
    [
        (lambda memory: memory.add(" "), "content"),
        (lambda memory: memory.add("x", key=""), "key"),
        (lambda memory: memory.add("x", tags="billing"), "tags"),
        (lambda memory: memory.add("x", metadata={"at": object()}), "metadata"),
        (lambda memory: memory.add("x", metadata={"n": float("nan")}), "metadata"),
        (lambda memory: memory.search(7), "query"),
        (lambda memory: memory.search(limit=-1), "limit"),
        (lambda _: Memory(store="x", durable=False), "durable"),
    ],
)
def test_bad_input_is_placed(call, place):
    with pytest.raises(InputError, match=f"^{place}: "):
        call(Memory())


def test_only_a_durable_write_makes_a_store(store):
    Memory().add("x")
    durable = Memory(durable=True)
    assert (durable.get("k"), durable.delete("k"), durable.search("x")) == (None, False, [])
    assert sql("FROM notes").fetchall() == []
    assert not store.exists()


def test_names_keep_notes_apart_and_sql_sees_them_all(store):
    before = datetime.now(UTC)
    Memory(name="ana", store=store).add('Line\n"two" \ud800', key="k", tags=["a, b", "'c'"], metadata={"n": 1})
    Memory(name="bo", durable=True).add("Other.", key="k")
    assert Memory(name="bo", store=store).get("k").content == "Other."
    query = "SELECT memory, content, tags, metadata ->> 'n', created_at >= ? FROM Notes"
    expected = [("ana", 'Line\n"two" \ufffd', ["'c'", "a, b"], "1", True), ("bo", "Other.", [], None, True)]
    assert sql(query, [before]).fetchall() == expected
    with held_elsewhere(store):
        assert sql(query, [before]).fetchall() == expected


def test_a_deleted_note_leaves_no_bytes(store):
    def holders():
        # In another process, since closing a file here would drop SQLite's locks on it.
        source = f"print(sum(b'zebra-crossing' in file.read_bytes() for file in Path({str(store)!r}).iterdir()))"
        return int(subprocess.check_output(program(source)))

    memory = Memory(durable=True)
    memory.add("zebra-crossing", key="k")
    chat("s")
    assert sql("SELECT key FROM notes").fetchall() == [("k",)]
    assert flush(store=store)
    assert holders()
    memory.delete("k")
    assert not holders()


@pytest.mark.every_store
def test_updates_are_atomic_across_processes_and_threads(store):
    source = f"""
    from ctxhealth.sessions.stores import open_store
    for _ in range(25):
        open_store({str(store)!r}).shelves().update("s", "n", lambda n: (n or 0) + 1)
    """
    shelves = open_store(str(store)).shelves()
    with ExitStack() as stack:
        children = [stack.enter_context(subprocess.Popen(program(source))) for _ in range(3)]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: shelves.update("s", "n", lambda n: (n or 0) + 1), range(25)))
    assert [child.returncode for child in children] == [0, 0, 0]
    assert shelves.items("s") == {"n": 100}


@pytest.mark.every_store
def test_a_change_that_raises_changes_nothing(store):
    shelves = open_store(str(store)).shelves()
    assert shelves.update("s", "k", lambda _: [1]) == (None, [1])
    with pytest.raises(ZeroDivisionError):
        shelves.update("s", "k", lambda _: 1 / 0)
    assert shelves.update("s", "k", lambda old: old.append(2) or old) == ([1], [1, 2])


def test_a_damaged_file_is_not_taken_for_an_empty_memory(store):
    store.mkdir()
    (store / "state.sqlite").write_text("not a database" * 20)
    with pytest.raises(StoreError, match=r"state\.sqlite"):
        Memory(durable=True).search()
    assert sql("FROM steps").fetchall() == []
