"""The saver that keeps checkpoints in a ctxhealth store. It monitors nothing."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from ctxhealth.model.checkpoints import Address, Checkpoints, Entry, Write
from ctxhealth.model.errors import InputError, StoreError
from ctxhealth_langgraph.addresses import address_of, config_of
from ctxhealth_langgraph.ancestry import ancestors, delta_channels, finder, needed_by
from ctxhealth_langgraph.values import Codec


class StoredSaver(BaseCheckpointSaver[int]):
    def __init__(self, store: Checkpoints, serde: SerializerProtocol | None) -> None:
        super().__init__(serde=serde)
        self._store = store
        self._last_codec = Codec(self.serde)

    @property
    def _codec(self) -> Codec:
        # LangGraph replaces the serializer in a shallow copy of the saver.
        if self._last_codec.serde is not self.serde:
            self._last_codec = Codec(self.serde)
        return self._last_codec

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        address = address_of(config)
        while entry := self._entry(address):
            # Another process may prune what was the latest between these two reads.
            if found := self._load(entry):
                return found
        return None

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        given = (config or {}).get("configurable") or {}
        thread, only = given.get("thread_id"), given.get("checkpoint_id")
        end = ((before or {}).get("configurable") or {}).get("checkpoint_id")
        entries = self._store.entries(
            None if thread is None else str(thread),
            given.get("checkpoint_ns"),
            up_to=only or end,
            limit=None if filter or end else limit,
        )
        count = 0
        for entry in entries:
            if limit is not None and count >= limit:
                return
            if (only and entry.address.id != only) or (end and entry.address.id >= end):
                continue
            if (not filter or _matches(self._head(entry)[1], filter)) and (found := self._load(entry)):
                count += 1
                yield found

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        # Channels that are not in `new_versions` are read too, since a node may have changed one in place.
        values = {name: self._codec.encode(value) for name, value in checkpoint["channel_values"].items()}
        parent, metadata = address_of(config), get_checkpoint_metadata(config, metadata)
        kind, data = self.serde.dumps_typed([{**checkpoint, "channel_values": {}}, metadata])
        address, run = parent._replace(id=checkpoint["id"]), metadata.get("run_id")
        keys = {name: value.key for name, value in values.items()}
        self._store.put(Entry(address, parent.id or None, str(run) if run else None, kind, data, keys), values.values())
        return config_of(address)

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        encoded = [
            Write(task_path, task_id, WRITES_IDX_MAP.get(channel, position), channel, self._codec.encode(value))
            for position, (channel, value) in enumerate(writes)
        ]
        self._store.put_writes(address_of(config), encoded)

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        history: dict[str, DeltaChannelHistory] = {name: {"writes": []} for name in channels}
        entry = self._entry(address_of(config), hidden=True)
        path = [*ancestors(entry, channels, finder(self._store))][::-1] if entry else []
        loaded = self._store.contents([each.address for each, _ in path], channels)
        for (ancestor, wanted), contents in zip(path, loaded, strict=True):
            if contents is None:
                raise StoreError(f"checkpoint {ancestor.address.id} was deleted while its thread was being read")
            for name in wanted.intersection(contents.values):
                history[name]["seed"] = self._codec.decode(contents.values[name])
            for write in contents.writes:
                if write.channel in wanted:
                    history[write.channel]["writes"].append(self._pending(write))
        return history

    def delete_thread(self, thread_id: str) -> None:
        self._store.remove_thread(str(thread_id))

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        runs = _ids(run_ids, "run_ids")
        for thread in self._store.threads_of(runs):
            entries = self._store.entries(thread, hidden=True)
            self._keep(thread, [each for each in entries if not each.hidden and each.run not in runs], entries)

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        self._store.copy_thread(str(source_thread_id), str(target_thread_id))

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        if strategy not in ("keep_latest", "delete"):
            raise InputError(f'expected "keep_latest" or "delete", got {strategy!r}', "strategy")
        for thread in _ids(thread_ids, "thread_ids"):
            if strategy == "delete":
                self._store.remove_thread(thread)
            else:
                entries = self._store.entries(thread, hidden=True)
                latest = {each.address.namespace: each for each in reversed(entries) if not each.hidden}
                self._keep(thread, latest.values(), entries)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await asyncio.to_thread(self.get_tuple, config)

    async def alist(self, config: RunnableConfig | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        found = self.list(config, **options)
        while each := await asyncio.to_thread(next, found, None):
            yield each

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return await asyncio.to_thread(self.put, config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        await asyncio.to_thread(self.put_writes, config, writes, task_id, task_path)

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return await asyncio.to_thread(self.get_delta_channel_history, config=config, channels=channels)

    async def adelete_thread(self, thread_id: str) -> None:
        await asyncio.to_thread(self.delete_thread, thread_id)

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        await asyncio.to_thread(self.delete_for_runs, run_ids)

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await asyncio.to_thread(self.copy_thread, source_thread_id, target_thread_id)

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        await asyncio.to_thread(self.prune, thread_ids, strategy=strategy)

    def _entry(self, address: Address, *, hidden: bool = False) -> Entry | None:
        found = self._store.entries(address.thread, address.namespace, up_to=address.id or None, limit=1, hidden=hidden)
        return found[0] if found and address.id in ("", found[0].address.id) else None

    def _head(self, entry: Entry) -> tuple[Checkpoint, CheckpointMetadata]:
        checkpoint, metadata = self.serde.loads_typed((entry.kind, entry.data))
        return checkpoint, metadata

    def _load(self, entry: Entry) -> CheckpointTuple | None:
        [contents] = self._store.contents([entry.address])
        if contents is None:
            return None
        checkpoint, metadata = self._head(entry)
        checkpoint["channel_values"] = {name: self._codec.decode(value) for name, value in contents.values.items()}
        parent = config_of(entry.address._replace(id=entry.parent)) if entry.parent else None
        writes = [self._pending(each) for each in contents.writes]
        return CheckpointTuple(config_of(entry.address), checkpoint, metadata, parent, writes)

    def _pending(self, write: Write) -> tuple[str, str, Any]:
        return write.task, write.channel, self._codec.decode(write.value)

    def _keep(self, thread: str, kept: Collection[Entry], entries: Sequence[Entry]) -> None:
        rebuilt = {each.address: delta_channels(*self._head(each)).difference(each.channels) for each in kept}
        needed = needed_by(rebuilt, entries)
        if others := {each.address for each in entries} - rebuilt.keys():
            self._store.remove(thread, erase=others - needed, hide=others & needed)


def _matches(metadata: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    return all(metadata.get(key) == value for key, value in wanted.items())


def _ids(given: Sequence[object], name: str) -> set[str]:
    # Each of a string's letters would be taken for an id, and deleted.
    if isinstance(given, str):
        raise InputError("expected a list of ids, got one string", name)
    return {str(each) for each in given}
