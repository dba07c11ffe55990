"""Following a conversation, in order to hand it over."""

from __future__ import annotations

from ctxhealth.formats.conversation import read
from ctxhealth.handover.package import HandoverPackage, build_package
from ctxhealth.handover.state import State
from ctxhealth.text.embedding import as_embedder
from ctxhealth.text.vocabulary import resolve_tokenizer


class ContextManager:
    """Keeps what a conversation has settled, and packs it for the next session."""

    def __init__(self, *, max_tokens: int = 8000, model: str | None = None, embedder: object = None) -> None:
        self.max_tokens, self._model = max_tokens, model
        self._state = State(as_embedder(embedder))
        self._count = 0

    def add_message(self, message: object) -> None:
        for each in read([{"role": "user", "content": message} if isinstance(message, str) else message]).messages:
            self._state.add(each, session_id="", index=self._count)
            self._count += 1

    def build_handover_package(self, *, max_tokens: int, task: str | None = None) -> HandoverPackage:
        tokenizer = resolve_tokenizer(model=self._model)
        return build_package(self._state.atoms, max_tokens=max_tokens, tokenizer=tokenizer, task=task)
