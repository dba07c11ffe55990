"""An agent with no framework."""

from ctxhealth import sql

HELLO = [{"role": "user", "content": "Hello"}]


def rows(query):
    return sql(query).fetchall()


def greet(monitor, conversation_id=None):
    with monitor.run(conversation_id) as run:
        run.model_call(HELLO).returned("Hi.")
    return run.session_id


def go_round(run, rounds=3):
    """Repeat one call with one result, which is a loop from the third round on."""
    messages = list(HELLO)
    for n in range(rounds):
        call = {"id": f"call_{n}", "type": "function", "function": {"name": "look", "arguments": "{}"}}
        reply = {"role": "assistant", "content": None, "tool_calls": [call]}
        run.model_call(messages).returned(reply)
        run.tool_call("look", {}, call_id=call["id"]).returned("an empty shelf")
        messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": "an empty shelf"}]
    run.model_call(messages).returned("I give up.")


def loop(monitor, conversation_id=None, rounds=3):
    with monitor.run(conversation_id) as run:
        go_round(run, rounds)
