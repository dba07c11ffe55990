import pytest

from transcripts import assistant, exchange, found, run, user

KIND = "ungrounded_value"
LISTED = exchange("list_orders", {}, {"orders": ["ORD-58213", "ORD-77410"]})
MISSING = "Error: not found"


def severities(*steps, **options):
    return [each.severity for each in found(run(*steps), KIND, **options)]


def test_a_misremembered_id_that_fails():
    [finding] = found(run(LISTED, exchange("get_order", {"order_id": "ORD-58218"}, MISSING)))
    assert (finding.kind, finding.severity, finding.step) == (KIND, "warning", 1)
    assert "ORD-58218" in finding.evidence
    assert "ORD" not in finding.summary


def test_an_error_that_echoes_the_id_does_not_ground_it():
    attempts = [exchange(tool, {"id": "ORD-11119"}, "Error: ORD-11119 not found") for tool in ("get", "cancel")]
    [finding] = found(run(*attempts), KIND)
    assert finding.cleared_at_step is None


@pytest.mark.parametrize(
    "source",
    [
        [user("It is ord-58218.")],
        [user("The number is 58218.")],
        exchange("read_mail", {}, {"text": "Your order:\nORD-58218"}),
    ],
)
def test_what_the_context_supplied_is_grounded_even_if_it_fails(source):
    assert not severities(source, exchange("get_order", {"order_id": "ORD-58218"}, MISSING))


def test_a_tools_schema_supplies_values():
    tools = [{"name": "get", "input_schema": {"properties": {"id": {"enum": ["PLAN-2200"]}}}}]
    assert not severities(exchange("get", {"id": "PLAN-2200"}, MISSING), tools=tools)


def test_dates_amounts_and_units_are_no_ids():
    arguments = {"date": "2031-05-20", "time": "10:30", "amount": 128745, "size": "1920x1080", "limit": "250ms"}
    assert not severities(exchange("book", arguments, "Error: refused"))


def test_it_is_followed_to_where_it_spreads():
    steps = [
        [assistant("Your case is CS-90417."), user("Thanks, go on.")],
        exchange("escalate", {"case": "CS-90417"}, "ok"),
    ]
    info, warning = found(run(*steps), KIND)
    assert (info.severity, warning.severity, warning.step, info.episode) == ("info", "warning", 1, warning.episode)
    assert "step 0: stated in the reply\nstep 1: escalate" in warning.evidence


def test_one_that_is_written_to_memory():
    [finding] = found(run(exchange("save_memory", {"text": "The customer's account is AC-55107."}, "Saved.")))
    assert "written to memory" in finding.summary


def test_a_name_that_the_agent_creates_may_be_used_ever_after():
    made = (
        exchange("create_ticket", {"id": "T-48151"}, "ok"),
        exchange("write_file", {"path": "out/new_notes.md"}, "ok"),
    )
    used = exchange("close_ticket", {"id": "T-48151"}, MISSING), exchange("read", {"path": "out/new_notes.md"}, MISSING)
    assert not severities(*made, *used)


def test_a_guess_that_a_tool_bears_out():
    guess = exchange("get_order", {"id": "ORD-10001"}, {"status": "shipped", "carrier": "post", "items": 3})
    assert not severities(guess, exchange("cancel_order", {"id": "ORD-10001"}, "ok"))


def test_a_path_guessed_once_is_info_and_insisted_on_is_a_warning():
    guess = exchange("read", {"path": "src/settings/base.py"}, MISSING)
    assert severities(guess) == ["info"]
    assert severities(guess, exchange("edit", {"path": "src/settings/base.py"}, MISSING)) == ["info", "warning"]


def test_a_path_may_be_put_together_from_a_listing():
    listing = exchange("ls", {"path": "."}, "src:\nsettings\n\nsrc/settings:\nbase.py")
    assert not severities(listing, exchange("read", {"path": "./src/settings/base.py"}, MISSING))


def test_an_invented_url_fails_but_a_slow_one_may_be_real():
    call = "fetch", {"url": "https://docs.example.org/exports/troubleshooting"}
    assert severities(exchange(*call, "404 Not Found")) == ["warning"]
    assert severities(exchange(*call, "Error: the request timed out")) == ["info"]


def test_it_may_have_been_read_from_a_picture():
    picture = user([{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}])
    assert severities([picture], exchange("get", {"id": "ORD-58218"}, MISSING)) == ["info"]
