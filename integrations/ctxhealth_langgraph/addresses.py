"""Between LangGraph's configs and the addresses of checkpoints."""

from __future__ import annotations

from langchain_core.runnables import RunnableConfig

from ctxhealth.model.checkpoints import Address
from ctxhealth.model.errors import InputError


def address_of(config: RunnableConfig) -> Address:
    """Its id is empty if the config names no checkpoint."""
    given = config.get("configurable") or {}
    if given.get("thread_id") is None:
        raise InputError('a graph with a checkpointer needs {"configurable": {"thread_id": ...}}', "config")
    return Address(str(given["thread_id"]), given.get("checkpoint_ns") or "", str(given.get("checkpoint_id") or ""))


def config_of(address: Address) -> RunnableConfig:
    names = ("thread_id", "checkpoint_ns", "checkpoint_id")
    return {"configurable": dict(zip(names, address, strict=True))}
