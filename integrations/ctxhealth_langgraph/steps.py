"""Reports the new replies and tool results in a checkpoint as calls."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from ctxhealth.runtime.runs import Run
from ctxhealth_langchain.fields import billed_usage, sent_fields
from ctxhealth_langchain.handler import has_recorded
from ctxhealth_langchain.placement import Placement, Trail, placement
from ctxhealth_langgraph.conversations import REPLIES, outputs_in


class Superstep(NamedTuple):
    """`node` is the one that ran, if it ran alone. `began` is when the checkpoint before was made."""

    namespace: str
    node: str | None
    began: datetime | None

    def place(self, name: str | None) -> Placement:
        namespace = "|".join(filter(None, [self.namespace, self.node or "model"]))
        return placement({"langgraph_checkpoint_ns": namespace, "lc_agent_name": name}, Trail())


def record(
    run: Run, superstep: Superstep, conversations: Iterable[list[BaseMessage]], added: set[Hashable], new: set[Hashable]
) -> None:
    """Of what was `added`, `new` is not yet recorded. It is used up, as one message may be in several channels."""
    for messages in conversations:
        outputs = outputs_in(messages)
        places = sorted(outputs[key] for key in outputs.keys() & new)
        new.difference_update(outputs)
        replies = {outputs[key] for key in outputs.keys() & added if messages[outputs[key]].type in REPLIES}
        for at in places:
            if at in replies:
                # Replies in a row come from parallel nodes, none of which saw another's.
                end = next(end for end in range(at, -1, -1) if end - 1 not in replies)
                _model_call(run, superstep, messages[:end], messages[at])
            else:
                _tool_call(run, superstep, messages[:at], messages[at])


def _model_call(run: Run, superstep: Superstep, request: Sequence[BaseMessage], reply: BaseMessage) -> None:
    if has_recorded(reply, run.session_id):
        return
    details, place = reply.response_metadata, superstep.place(reply.name)
    span = run.model_call(
        request,
        {"model": details.get("model_name") or details.get("model")},
        agent=place.agent,
        provider=details.get("model_provider"),
        lane=place.lane,
        branch=place.branch,
        exclusive=False,
        from_state=True,
        started_at=superstep.began,
    )
    span.returned(sent_fields(vars(reply)), usage=billed_usage(reply, details))


def _tool_call(run: Run, superstep: Superstep, earlier: Sequence[BaseMessage], result: Any) -> None:
    for asker in reversed(earlier):
        for call in vars(asker).get("tool_calls", ()):
            if call["id"] == result.tool_call_id:
                agent = superstep._replace(node=None).place(asker.name).agent
                span = run.tool_call(
                    call["name"], call["args"], call_id=call["id"], agent=agent, started_at=superstep.began
                )
                span.returned(sent_fields(vars(result)))
                return
