"""Requests for agent frameworks. Their models and tools are objects of the user's, so these hold neither."""

from __future__ import annotations

from dataclasses import replace
from itertools import takewhile
from typing import Any

from ctxhealth.formats.chat import ChatFormat
from ctxhealth.formats.conversation import encode
from ctxhealth.formats.requests import CHAT, RESPONSES
from ctxhealth.formats.residue import Json
from ctxhealth.model.errors import InputError
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Media, Text
from ctxhealth.packs.output_providers import Outgoing, marked, require_anthropic_images, unmark


def langchain(outgoing: Outgoing) -> Json:
    is_claude = _is_claude(outgoing)
    # Its Anthropic model refuses a system message that follows another kind.
    given = _prompt_first(outgoing.messages) if is_claude else outgoing.messages
    try:
        messages = encode(given, "langchain")["messages"]
    except ImportError as error:
        raise InputError('writing this format needs LangChain: pip install "langchain-core"') from error
    if is_claude and outgoing.mark:
        for message in messages:
            unmark(message.content)
        for end in outgoing.ends:
            for last in messages[: len(encode(given[:end], "langchain")["messages"])][-1:]:
                last.content = marked(last.content, outgoing.mark)
    return {"messages": messages}


def pydantic_ai(outgoing: Outgoing) -> Json:
    is_claude = _is_claude(outgoing)
    messages = _prompt_first(outgoing.messages) if is_claude else outgoing.messages
    prompt = [*takewhile(lambda message: message.role == "system", messages)]
    history, request = messages[len(prompt) :], {}
    if prompt:
        # Unlike a system prompt, a run's instructions are added to the agent's own and stay out of its history.
        request["instructions"] = "\n\n".join(message.text for message in prompt)
    if history and _is_plain_turn(history[-1]):
        [turn] = encode([Message("user", history.pop().parts)], "pydantic-ai")["messages"]
        request["user_prompt"] = turn.parts[0].content
    arguments: Json = {**request, "message_history": encode(history, "pydantic-ai")["messages"]}
    # Each of its models reads only the settings with its own prefix.
    if is_claude and outgoing.mark and outgoing.ends and 0 < len(prompt) <= outgoing.ends[-1]:
        arguments["model_settings"] = {"anthropic_cache_instructions": outgoing.mark.get("ttl", True)}
    elif not is_claude and (key := outgoing.key):
        arguments["model_settings"] = {"openai_prompt_cache_key": key}
    return arguments


def openai_agents(outgoing: Outgoing) -> Json:
    """The agent's own instructions keep their place, so the pack's go in the list."""
    body = encode(outgoing.messages, RESPONSES)
    prompt = [{"role": "system", "content": body["instructions"]}] if "instructions" in body else []
    return {"input": prompt + body["input"]}


def crewai(outgoing: Outgoing) -> Json:
    messages = _prompt_first(outgoing.messages) if _is_claude(outgoing) else list(outgoing.messages)
    last = max((at for at, message in enumerate(messages) if message.role == "user"), default=None)
    # An agent makes the last user's message its task, and keeps only the text of that.
    if last is not None and (media := [part for part in messages[last].parts if isinstance(part, Media)]):
        words = messages[last].text or "See the attachment."
        messages[last : last + 1] = replace(messages[last], parts=tuple(media)), Message("user", (Text(words),))
    return encode(messages, CHAT)


def crewai_responses(outgoing: Outgoing) -> Json:
    """CrewAI converts calls and results for the Responses API, but not content blocks, and it moves instructions up."""
    request = crewai(outgoing._replace(messages=_prompt_first(outgoing.messages)))
    for message in request["messages"]:
        if isinstance(message.get("content"), list):
            read = ChatFormat().decode({"role": "user", "content": message["content"]})
            is_user = message["role"] == "user"
            message["content"] = encode([read], RESPONSES)["input"][0]["content"] if is_user else read.text
    return request


def crew(outgoing: Outgoing) -> Json:
    """All as one text, for `{context}` in a task's description."""
    texts = []
    for message in outgoing.messages:
        held = (*message.parts, *(part for result in message.tool_results for part in result.content))
        if any(isinstance(part, Media) for part in held):
            raise InputError('a crew\'s inputs are text; send images with "crewai" to an agent', "format")
        is_spoken = message.format is not None or message.role in ("assistant", "tool")
        texts.append(message.verbatim if is_spoken else message.text)
    return {"inputs": {"context": "\n\n".join(texts)}}


def _is_claude(outgoing: Outgoing) -> bool:
    """A framework hides the provider, so the pack's model has to tell."""
    if is_claude := "claude" in (outgoing.compiled.model or "").lower():
        require_anthropic_images(outgoing.compiled)
    return is_claude


def _prompt_first(messages: list[Message]) -> list[Message]:
    """Later instructions become the user's, as in the Anthropic format. Moving them up would break the prefix."""
    start = next((at for at, message in enumerate(messages) if message.role != "system"), len(messages))
    return messages[:start] + [Message("user", one.parts) if one.role == "system" else one for one in messages[start:]]


def _is_plain_turn(message: Message) -> bool:
    parts: tuple[Any, ...] = message.parts
    return message.role == "user" and message.format is None and all(isinstance(x, Text | Media) for x in parts)
