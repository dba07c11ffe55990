import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import anthropic
import openai
import pytest

import ctxhealth
from ctxhealth import ContextHealthError, InputError, Session
from ctxhealth.testing import Playback, RecordedError
from integrations.openai.client_support import Chat, assistant, user
from loopback import Failure, Loopback
from playback_scenarios import addresses

KEY = "ghp_" + "a1B2c3D4e5F6" * 3


def system(text):
    return {"role": "system", "content": text}


def asks(**ids):
    calls = [{"id": id, "type": "function", "function": {"name": name, "arguments": "{}"}} for name, id in ids.items()]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(id, text):
    return {"role": "tool", "tool_call_id": id, "content": text}


def playback(*messages, **options):
    return Playback(Session.from_messages(list(messages)), **options)


def ask(client, text):
    return client.chat.completions.create(model="gpt-4o", messages=[user(text)]).choices[0].message.content


def test_a_list_gets_a_message_and_a_body_gets_a_response():
    model = playback(user("Hi."), assistant("Hello."))
    assert model([user("Hi.")]) == assistant("Hello.")
    response = model({"model": "gpt-4o", "input": "Hi."})
    assert (response["choices"][0]["message"], response["usage"]) == (assistant("Hello."), None)


def test_ids_and_the_order_of_results_do_not_count_but_which_call_gave_which_does():
    model = playback(user("Go."), asks(a="1", b="2"), result("1", "A"), result("2", "B"), assistant("Done."))
    assert model([user("Go."), asks(a="x", b="y"), result("y", "B"), result("x", "A")])["content"] == "Done."
    with pytest.raises(AssertionError, match=r"step 1 at message 2\n  recorded: tool result: A\n.*tool result: B"):
        model([user("Go."), asks(a="x", b="y"), result("x", "B"), result("y", "A")])


@pytest.mark.parametrize(
    ("recorded", "sent"),
    [
        ("At 2026-01-02T10:00:00Z, took 13 ms", "At 2026-03-04T11:22:33Z, took 9 ms"),
        ("Run 0b7e7dee-87b4-4d7e-9a3c-5f2d8a1c9e01", "Run 9c1f2a3b-0000-4d7e-9a3c-5f2d8a1c9e99"),
        ('{"a": 1, "b": 2}', '{"b":2,"a":1}'),
        (f"Use {KEY} here.", "Use dummy here."),
    ],
)
def test_what_changes_from_run_to_run_does_not_count(recorded, sent):
    model = playback(user(recorded), assistant("Fine."))
    assert model([user(sent)])["content"] == "Fine."
    with pytest.raises(AssertionError):
        model([user(f"{sent} Hurry.")])


def test_a_pattern_can_be_ignored():
    recorded, sent = [user("Today is Monday."), assistant("Fine.")], [user("Today is Friday.")]
    assert playback(*recorded, ignore=[r"is \w+day"])(sent)["content"] == "Fine."
    with pytest.raises(AssertionError, match="Friday"):
        playback(*recorded)(sent)


def test_a_difference_is_shown_where_it_is_and_without_secrets():
    rules = "Be kind. " * 500
    model = playback(system(f"{rules}Never refund."), user("Hi."), assistant("Hello."))
    with pytest.raises(AssertionError, match=r"system prompt: \.\.\..*Never refund.\n.*Log in with") as raised:
        model([system(f"{rules}Log in with {KEY}."), user("Hi.")])
    assert len(str(raised.value)) < 400
    assert KEY[:10] not in str(raised.value)


def test_a_tool_that_is_no_longer_offered_is_a_difference():
    model = Playback(Session.from_messages([user("Hi."), assistant("Hello.")], tools=[{"name": "refund"}]))
    with pytest.raises(AssertionError, match=r"in its tools\n  recorded: refund\n  sent:     \(none\)"):
        model({"messages": [user("Hi.")]})


def test_equal_requests_are_answered_in_turn_and_ids_tell_branches_apart():
    one, two = (f"Order {digit * 8}-87b4-4d7e-9a3c-5f2d8a1c9e01" for digit in "12")
    calls = [("Roll.", "3"), ("Roll.", "5"), (one, "one"), (two, "two")]
    model = Playback(Session.from_calls([([user(text)], reply) for text, reply in calls]))
    assert [model([user(text)])["content"] for text in (two, "Roll.", one, "Roll.")] == ["two", "3", "one", "5"]


def test_without_strict_a_changed_request_gets_the_step_that_is_due():
    model = playback(system("Old."), user("Go."), asks(a="1"), result("1", "A"), assistant("Done."), strict=False)
    history = [system("New."), user("An example."), assistant("Its answer."), user("Go.")]
    assert model(history)["tool_calls"][0]["function"]["name"] == "a"
    assert model([*history, asks(a="1"), result("1", "A")])["content"] == "Done."
    assert ["New." in each for each in model.differences] == [True, True]
    model.assert_played()
    with pytest.raises(AssertionError, match="Every recorded step had been played"):
        model([user("More.")])


def test_parallel_branches_are_matched_by_what_they_hold():
    recorded = Session.from_calls([([user(f"Shelf {n}?")], f"{n} left") for n in range(20)])
    with Playback(recorded) as model, Chat().client(addresses(model)) as client, ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda n: ask(client, f"Shelf {n}?"), range(19, -1, -1)))
    assert answers == [f"{n} left" for n in range(19, -1, -1)]


def test_the_environment_leads_both_sdks_to_it_and_is_put_back(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "mine")
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    model, before = playback(user("Hi."), assistant("Hello.")), {**os.environ}
    with model, openai.OpenAI() as client:
        assert (client.base_url.host, client.api_key) == ("127.0.0.1", "playback")
        assert ask(client, "Hi.") == "Hello."
    with model, anthropic.Anthropic() as client:
        assert client.base_url.host == "127.0.0.1"
        assert client.messages.create(model="m", max_tokens=9, messages=[user("Hi.")]).content[0].text == "Hello."
    assert {**os.environ} == before
    with pytest.raises(ContextHealthError, match="only inside"):
        _ = model.base_url


@pytest.mark.parametrize(
    ("agent", "complaint"),
    [
        (lambda client: None, "2 of 2 recorded steps went unplayed(?s:.*)No request arrived"),
        (lambda client: ask(client, "One."), "1 of 2 recorded steps went unplayed.*\n  step 1"),
        (lambda client: [ask(client, "One.") for _ in range(2)], "step 0 was sent more often"),
        (lambda client: client.embeddings.create(model="m", input="x"), "/embeddings cannot be played back"),
        (lambda client: client.chat.completions.create(model="m", messages=[7]), "cannot be played back. InputError"),
    ],
)
def test_an_agent_that_strays_fails_the_test(agent, complaint):
    model = Playback(Session.from_calls([([user("One.")], "1"), ([user("Two.")], "2")]))
    with pytest.raises(AssertionError, match=complaint), model, Chat().client(addresses(model)) as client:
        agent(client)


def test_the_tests_own_failure_is_not_hidden_by_unplayed_steps():
    with pytest.raises(ZeroDivisionError), playback(user("Hi."), assistant("Hello.")):
        _ = 1 / 0


def test_a_recorded_error_is_played_once_and_the_sdk_does_not_retry_it():
    def agent(client):
        with pytest.raises(openai.RateLimitError) as raised:
            ask(client, "Hi.")
        return "Rate limit reached." in str(raised.value), ask(client, "Hi.")

    with Loopback([Failure.rate_limit(), "Hello."]) as server, ctxhealth.session("recorded"):
        agent(ctxhealth.wrap(Chat().client(server)))
    with Playback("recorded") as model:
        assert agent(Chat().client(addresses(model), max_retries=2)) == (True, "Hello.")
    with pytest.raises(RecordedError, match="Rate limit") as raised:
        Playback("recorded")([user("Hi.")])
    assert (raised.type.__name__, raised.value.status_code) == ("RateLimitError", 429)


def test_as_replays_client_it_never_diverges_and_can_be_used_again():
    recorded = Session.from_messages([user("Go."), asks(a="1"), result("1", "A"), assistant("Done.")])
    model = Playback(recorded)
    for _ in range(2):
        assert ctxhealth.replay(recorded, from_step=0, client=model).diverges_at_step is None
    model.assert_played()


def test_what_cannot_be_played_is_refused_at_once():
    recorded = Session.from_messages([user("Hi."), assistant("Hello.")])
    for given, options, complaint in [
        (replace(recorded, capture="metadata"), {}, "keeps no text"),
        (Session.from_messages([]), {}, "no model call"),
        ([user("Hi.")], {}, "expected a Session"),
        (recorded, {"ignore": ["("]}, "ignore: expected regular"),
    ]:
        with pytest.raises(InputError, match=complaint):
            Playback(given, **options)


def test_a_lenient_playback_that_no_request_reached_fails():
    with (
        pytest.raises(AssertionError, match="No request arrived"),
        playback(user("Hi."), assistant("Yo."), strict=False),
    ):
        pass


def test_a_duration_in_the_prompt_counts_and_a_clock_does_not():
    model = playback(system("It is 10:00:01. Wait 5 seconds."), user("Took 3 ms."), assistant("Done."))
    assert model([system("It is 11:30:02. Wait 5 seconds."), user("Took 9 ms.")])["content"] == "Done."
    with pytest.raises(AssertionError, match="Wait 50 seconds"):
        model([system("It is 10:00:01. Wait 50 seconds."), user("Took 3 ms.")])


@pytest.mark.parametrize("pattern", [".*", b"Hi"])
def test_a_pattern_that_would_ignore_everything_or_crash_later_is_refused(pattern):
    with pytest.raises(InputError, match="ignore: expected a str pattern"):
        playback(user("Hi."), assistant("Hello."), ignore=[pattern])
