"""A hand-written tool loop on any OpenAI-compatible endpoint, recorded by one line.

    python examples/raw_client.py --model gpt-4o
    python examples/raw_client.py --model qwen3 --base-url http://localhost:11434/v1

It needs `pip install openai`, and OPENAI_API_KEY if the endpoint asks for a key.
"""

import argparse
import json
import os

import openai

import ctxhealth

MAX_STEPS = 10
STOCK = {"bolts": 120, "nuts": 45, "washers": 0}
TOOL = {
    "type": "function",
    "function": {
        "name": "stock",
        "description": "Count what is left of an item.",
        "parameters": {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]},
    },
}


def stock(arguments: str) -> str:
    try:
        return str(STOCK[json.loads(arguments)["item"]])
    except (KeyError, TypeError, ValueError):
        return f"Error: give an item, one of {', '.join(STOCK)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url")
    parser.add_argument("question", nargs="?", default="How many bolts are left?")
    options = parser.parse_args()

    client = openai.OpenAI(base_url=options.base_url, api_key=os.environ.get("OPENAI_API_KEY", "unused"))
    client = ctxhealth.wrap(client)

    messages = [
        {"role": "system", "content": "You look after a warehouse. Use the tool to count stock."},
        {"role": "user", "content": options.question},
    ]
    for _ in range(MAX_STEPS):
        reply = client.chat.completions.create(model=options.model, messages=messages, tools=[TOOL]).choices[0].message
        if not reply.tool_calls:
            print(reply.content)
            break
        messages.append(reply)
        for call in reply.tool_calls:
            messages.append({"role": "tool", "tool_call_id": call.id, "content": stock(call.function.arguments)})

    print(ctxhealth.Session.load(ctxhealth.get_session_id()))


if __name__ == "__main__":
    main()
