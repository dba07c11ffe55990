"""The checkpointer: a saver that keeps the state, and a watcher that is told what passes through."""

from __future__ import annotations

import copy
import inspect
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from ctxhealth.model.errors import InputError
from ctxhealth.model.finding import Finding
from ctxhealth.model.settings import Settings
from ctxhealth.runtime.monitor import Monitor
from ctxhealth.runtime.scope import Tags
from ctxhealth.sessions.stores import StoreChoice, locate, open_store
from ctxhealth_langchain.fields import freeze
from ctxhealth_langgraph.stored import StoredSaver
from ctxhealth_langgraph.watcher import Watcher


class _Monitor(Monitor):
    _freeze = staticmethod(freeze)


class ContextHealthSaver(BaseCheckpointSaver[Any]):
    """Keeps a graph's checkpoints, records the model calls that its state shows, and reports what is wrong in them.

    Checkpoints go to `inner` if it is given, else to the store. They are exact and unmasked, whatever `capture` is.
    One that cannot be saved raises; monitoring never does.
    """

    def __init__(
        self,
        inner: BaseCheckpointSaver[Any] | None = None,
        *,
        serde: SerializerProtocol | None = None,
        session_id: object = None,
        agent: str | None = None,
        tags: Tags = None,
        store: StoreChoice = None,
        capture: str | None = None,
        on_finding: Callable[[Finding], object] | None = None,
        settings: Settings | None = None,
    ) -> None:
        if not isinstance(inner, BaseCheckpointSaver | None):
            raise InputError(f"expected a LangGraph saver, got {type(inner).__name__}", "inner")
        if inner is not None and serde is not None:
            raise InputError("give it to the inner saver, which does the serializing", "serde")
        location = locate(store)
        monitor = _Monitor(
            framework="langgraph",
            format="langchain",
            session_id=session_id,
            agent=agent,
            tags=tags,
            store=location,
            capture=capture,
            on_finding=on_finding,
            settings=settings,
        )
        self._watcher = Watcher(monitor)
        # Two watchers would record each step twice.
        if isinstance(inner, ContextHealthSaver):
            inner = inner._inner
        self._inner: BaseCheckpointSaver[Any] = (
            StoredSaver(open_store(location).checkpoints(), serde) if inner is None else inner
        )
        # LangGraph still serves savers from before `task_path`.
        self._takes_path = "task_path" in inspect.signature(self._inner.put_writes).parameters
        self._async_takes_path = "task_path" in inspect.signature(self._inner.aput_writes).parameters

    def __deepcopy__(self, memo: object) -> ContextHealthSaver:
        """A copy of a graph shares its checkpoints."""
        return self

    @property
    def serde(self) -> SerializerProtocol:
        return self._inner.serde

    @serde.setter
    def serde(self, serde: SerializerProtocol) -> None:
        self._inner.serde = serde

    @property
    def config_specs(self) -> Any:
        return self._inner.config_specs

    def with_allowlist(self, extra_allowlist: Collection[tuple[str, ...]]) -> ContextHealthSaver:
        clone = copy.copy(self)
        clone._inner = self._inner.with_allowlist(extra_allowlist)
        return clone

    def get_next_version(self, current: Any, channel: None) -> Any:
        return self._inner.get_next_version(current, channel)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        found = self._inner.get_tuple(config)
        self._watcher.loaded(config, found)
        return found

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        found = await self._inner.aget_tuple(config)
        self._watcher.loaded(config, found)
        return found

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        """Newest first. The options are `filter`, `before` and `limit`."""
        for found in self._inner.list(config, **options):
            self._watcher.listed(options, found)
            yield found

    async def alist(self, config: RunnableConfig | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        async for found in self._inner.alist(config, **options):
            self._watcher.listed(options, found)
            yield found

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        saved = self._inner.put(config, checkpoint, metadata, new_versions)
        self._watcher.saved(config, checkpoint, metadata, new_versions)
        return saved

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        saved = await self._inner.aput(config, checkpoint, metadata, new_versions)
        self._watcher.saved(config, checkpoint, metadata, new_versions)
        return saved

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        self._watcher.wrote(config, writes, task_id, task_path)
        self._inner.put_writes(config, writes, task_id, *([task_path] if self._takes_path else []))

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        self._watcher.wrote(config, writes, task_id, task_path)
        await self._inner.aput_writes(config, writes, task_id, *([task_path] if self._async_takes_path else []))

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        history = self._inner.get_delta_channel_history(config=config, channels=channels)
        self._watcher.rebuilt(config, history)
        return history

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        history = await self._inner.aget_delta_channel_history(config=config, channels=channels)
        self._watcher.rebuilt(config, history)
        return history

    def get_transcript(self, *, config: RunnableConfig, ref: Any) -> Any:
        return self._inner.get_transcript(config=config, ref=ref)

    async def aget_transcript(self, *, config: RunnableConfig, ref: Any) -> Any:
        return await self._inner.aget_transcript(config=config, ref=ref)

    def delete_thread(self, thread_id: str) -> None:
        self._inner.delete_thread(thread_id)

    async def adelete_thread(self, thread_id: str) -> None:
        await self._inner.adelete_thread(thread_id)

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        self._inner.delete_for_runs(run_ids)

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        await self._inner.adelete_for_runs(run_ids)

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        self._inner.copy_thread(source_thread_id, target_thread_id)

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await self._inner.acopy_thread(source_thread_id, target_thread_id)

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        self._inner.prune(thread_ids, strategy=strategy)

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        await self._inner.aprune(thread_ids, strategy=strategy)
