import json

import duckdb
import pytest

from ctxhealth import ContextPack, Monitor, sql
from store.recording import chat, held_elsewhere
from transcripts import assistant, calls_of, exchange, run


@pytest.fixture
def recorded():
    pack = ContextPack(model="gpt-4o", token_budget=8_000, tokenizer="estimate")
    pack.add(name="refunds", content="Refunds take five days.")
    with Monitor().run("packed") as root:
        root.model_call(pack.compile(task="How long?").to_request("openai-chat")["messages"], {}).returned(
            assistant("=1+1 \x1b[2J 五")
        )
    with Monitor(tags=["nightly"]).run("stuck") as root:
        for request, reply in calls_of(run(*(exchange("query", {}, "3 rows") for _ in range(6)))):
            root.model_call(request, {"model": "gpt-4o"}).returned(reply)


@pytest.mark.every_store
def test_each_file_holds_its_view_exactly(cli, recorded, tmp_path):
    files = json.loads(cli("export", tmp_path / "it's new" / "out", "--json").out)
    assert {each["view"] for each in files if not each["rows"]} == {"interventions"}
    for each in files:
        view, exported = sql(f"FROM {each['view']}"), duckdb.read_parquet(each["file"])
        expected, found = view.fetchall(), exported.fetchall()
        assert exported.columns == view.columns
        assert len(found) == len(expected) == each["rows"]
        assert all(row in found for row in expected)
    modes = [file.stat().st_mode & 0o777 for file in (tmp_path / "it's new" / "out").iterdir()]
    assert modes == [0o600] * len(files)


def test_one_session_replaces_an_earlier_export(cli, recorded, tmp_path):
    cli("export", tmp_path / "out")
    counts = {
        row["view"]: row["rows"] for row in json.loads(cli("export", tmp_path / "out", "--session", "st", "--json").out)
    }
    assert (counts["sessions"], counts["packs"], counts["pack_items"]) == (1, 0, 0)
    assert set(duckdb.read_parquet(str(tmp_path / "out" / "messages.parquet"))["session_id"].fetchall()) == {("stuck",)}


def test_it_has_unfolded_events_while_the_file_is_held(cli, store, tmp_path):
    chat("early")
    sql("SELECT 1")
    with held_elsewhere(store):
        chat("late")
        assert cli("export", tmp_path / "out").code == 0
    assert len(duckdb.read_parquet(str(tmp_path / "out" / "sessions.parquet"))) == 2


def test_bad_targets(cli, store, tmp_path):
    chat("a")
    (tmp_path / "file").touch()
    for arguments, cause in [
        ([tmp_path / "file"], "is a file"),
        ([tmp_path / "file" / "below"], "Not a directory"),
        ([store / "out"], "is inside the store"),
        (["s3://bucket/out"], "on this machine"),
        ([tmp_path / "out", "--session", "b"], "no session 'b'"),
    ]:
        done = cli("export", *arguments)
        assert (done.code, cause in done.err) == (2, True), done.err
    assert not (tmp_path / "out").exists()
