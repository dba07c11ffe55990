"""Noticing that the user has said something new."""

from ctxhealth.model.detector import Change
from ctxhealth.text.speakers import is_from_person


class Turns:
    def __init__(self) -> None:
        self._last: str | None = None

    def is_new(self, change: Change) -> bool:
        """The same words again, as an automatic "continue" is, are no new turn."""
        said = [message for _, message in change.appended if is_from_person(message)]
        if not said:
            return False
        last, self._last = self._last, said[-1].key
        return last != self._last
