"""Infers steps from a graph's state: a reply that a checkpoint has and its parent lacks is a model call."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from langchain_core.callbacks import CallbackManager
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
)

from ctxhealth.model.checkpoints import Address
from ctxhealth.model.recent import Recent
from ctxhealth.plugins.faults import note_fault
from ctxhealth.runtime.monitor import Monitor
from ctxhealth.runtime.runs import harmless
from ctxhealth_langchain.handler import ContextHealthHandler
from ctxhealth_langgraph.addresses import address_of
from ctxhealth_langgraph.ancestry import delta_channels
from ctxhealth_langgraph.conversations import after_writes, conversations_in, messages_in, outputs_in
from ctxhealth_langgraph.steps import Superstep, record

# Graphs and subgraphs that may be running at once.
_MAX_VIEWS = 1_024
# Replies and results that may be on their way up from a subgraph.
_MAX_NESTED = 50_000


@dataclass(slots=True)
class _View:
    """What the next checkpoint is compared with. `deltas` has the conversations that it will not hold itself."""

    outputs: set[Hashable]
    deltas: dict[str, list[BaseMessage]]
    versions_seen: Mapping[str, ChannelVersions]
    metadata: CheckpointMetadata
    time: str
    loaded: bool = False


class Watcher:
    """Is told what a saver loads and saves. It never raises, waits or touches the disk."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._views: Recent[Address, _View] = Recent(_MAX_VIEWS)
        self._writes: dict[Address, dict[str, tuple[str, list[tuple[str, Any]]]]] = {}
        self._nested: Recent[tuple[str, Hashable], str] = Recent(_MAX_NESTED)

    @harmless
    def loaded(self, config: RunnableConfig, found: CheckpointTuple | None) -> None:
        if "__pregel_runtime" in config["configurable"] and not address_of(config).namespace:
            # Only this call of a run is made on the caller's thread, where `get_session_id()` looks.
            self._monitor.run(address_of(config).thread)
        if found is None:
            return
        address, checkpoint = address_of(found.config), found.checkpoint
        if (view := self._views.get(address)) is None:
            view = _view(checkpoint, found.metadata, conversations_in(checkpoint["channel_values"]))
            self._views.put(address, view)
        view.loaded = True
        self._note_nested(address, view.outputs)
        by_task: dict[str, list[tuple[str, Any]]] = {}
        for task, channel, value in found.pending_writes or ():
            by_task.setdefault(task, []).append((channel, value))
        for task in by_task.keys() - self._writes.get(address, {}).copy().keys():
            self.wrote(found.config, by_task[task], task, "")
            # Another process ran this task. One that hands back the whole conversation is taken for a subgraph,
            # whose steps were recorded as it went.
            for name, messages in conversations_in(dict(by_task[task])).items():
                held = messages_in(checkpoint["channel_values"].get(name))
                if held and messages[: len(held)] == held:
                    self._note_nested(address._replace(namespace=task), outputs_in(messages).keys() - view.outputs)

    def listed(self, options: Mapping[str, Any], found: CheckpointTuple) -> None:
        """On a replay, a subgraph finds the checkpoint to start from by listing one."""
        if options.get("limit") == 1:
            self.loaded(found.config, found)

    @harmless
    def rebuilt(self, config: RunnableConfig, history: Mapping[str, DeltaChannelHistory]) -> None:
        if view := self._views.get(address := address_of(config)):
            for name, channel in history.items():
                messages = after_writes(messages_in(channel.get("seed")), [write[2] for write in channel["writes"]])
                view.deltas[name] = messages
                view.outputs.update(outputs_in(messages))
            self._note_nested(address, view.outputs)

    @harmless
    def wrote(self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task: str, path: str) -> None:
        address = address_of(config)
        # Only a delta channel needs these. Parallel tasks report at once, so the dict is made atomically.
        self._writes.setdefault(address, {})[task] = path, list(writes)
        if len(self._writes) > _MAX_VIEWS:
            self._writes.pop(next(iter(self._writes.copy())), None)

    @harmless
    def saved(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, changed: ChannelVersions
    ) -> None:
        origin = address_of(config)
        parent = self._views.get(origin)
        # Another run may start from one that was loaded.
        if parent and not parent.loaded:
            self._views.pop(origin)
        conversations = conversations_in(checkpoint["channel_values"])
        tasks = sorted((path, task, writes) for task, (path, writes) in self._writes.pop(origin, {}).copy().items())
        for name in delta_channels(checkpoint, metadata).difference(checkpoint["channel_values"]):
            writes = [value for *_, each in tasks for channel, value in each if channel == name and name in changed]
            conversations[name] = after_writes(parent.deltas.get(name, []) if parent else [], writes)
        view = _view(checkpoint, metadata, conversations)
        self._views.put(origin._replace(id=checkpoint["id"]), view)

        # What came as input or from `update_state` was not said by this graph's model.
        if metadata.get("source") != "loop" or (parent and parent.metadata.get("source") == "input"):
            return
        if origin.id and parent is None:
            if view.outputs:
                note_fault("a step was not recorded", "the checkpoint before it is no longer in memory")
            return
        added = view.outputs - parent.outputs if parent else view.outputs
        new = {key for key in added if self._nested.get((origin.thread, key)) in (None, origin.namespace)}
        self._note_nested(origin, new)
        if new and not _has_handler(config):
            with self._monitor.run(origin.thread) as run:
                record(run, _superstep(origin, parent, view), conversations.values(), added, new)

    def _note_nested(self, address: Address, outputs: set[Hashable]) -> None:
        """A subgraph's messages turn up again in the graph around it."""
        for key in outputs if address.namespace else ():
            if not self._nested.get((address.thread, key)):
                self._nested.put((address.thread, key), address.namespace)


def _view(checkpoint: Checkpoint, metadata: CheckpointMetadata, conversations: dict[str, list[BaseMessage]]) -> _View:
    values = checkpoint["channel_values"]
    return _View(
        outputs={key for messages in conversations.values() for key in outputs_in(messages)},
        # Not a plain list: a snapshot, or no value at all.
        deltas={name: each for name, each in conversations.items() if not isinstance(values.get(name), list)},
        versions_seen={node: dict(seen) for node, seen in checkpoint["versions_seen"].items()},
        metadata=metadata.copy(),
        time=checkpoint["ts"],
    )


def _superstep(address: Address, parent: _View | None, view: _View) -> Superstep:
    # With `durability="exit"`, one checkpoint stands for a whole run.
    if parent is None or view.metadata.get("step") != parent.metadata.get("step", 0) + 1:
        return Superstep(address.namespace, None, None)
    ran = [node for node, seen in view.versions_seen.items() if seen != parent.versions_seen.get(node)]
    ran = [node for node in ran if not node.startswith("__")]
    # One that was loaded may have waited for days.
    began = None if parent.loaded else datetime.fromisoformat(parent.time)
    return Superstep(address.namespace, ran[0] if len(ran) == 1 else None, began)


def _has_handler(config: RunnableConfig) -> bool:
    """A handler has recorded the calls as they were sent. Configuring a manager finds a global one too."""
    handlers = CallbackManager.configure(config.get("callbacks")).handlers
    return any(isinstance(handler, ContextHealthHandler) for handler in handlers)
