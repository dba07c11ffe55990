"""What `attribute` returns."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from ctxhealth.model.ranked import Ranked
from ctxhealth.text.quoting import printable


class Confidence(Ranked):
    """Equal to its lower-case name, and ordered guess < likely < traced.

    A `traced` cause has recorded facts all the way to the failure. A `likely` one is a recorded fault whose link to
    the failure is inferred. A `guess` is only ranked.
    """

    GUESS = "guess"
    LIKELY = "likely"
    TRACED = "traced"


@dataclass(frozen=True, slots=True)
class Fact:
    step: int
    text: str

    def __str__(self) -> str:
        return printable(f"step {self.step}: {self.text}")


class Undoing(NamedTuple):
    """How a replay does without a cause.

    It undoes a step's rewrite, blanks a message of its request (or that message's result for `call_id`), tells it a
    `note` that it lacked, or asks it again.
    """

    how: Literal["rewrite", "message", "note", "reply"]
    step: int
    at: int = 0
    call_id: str | None = None
    note: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Cause:
    """`message` quotes the message at `message_index`, and `chain` leads from there to the failure."""

    kind: str
    step: int
    message_index: int | None
    message: str
    agent: str | None
    confidence: Confidence
    reason: str
    chain: tuple[Fact, ...]
    _undoing: Undoing | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        data = {name: value for name, value in asdict(self).items() if not name.startswith("_")}
        return data | {"confidence": self.confidence.value, "chain": list(data["chain"])}

    def __str__(self) -> str:
        where = f"Step {self.step}" + f" ({self.agent})" * bool(self.agent)
        return printable("\n  ".join([f"{where}, {self.confidence}: {self.reason}", *map(str, self.chain)]))


class Causes(list[Cause]):
    """Best first. `failure` is the fact to be explained, and `judged` says whether a judge chose the order."""

    def __init__(self, causes: Iterable[Cause] = (), *, failure: Fact | None = None, judged: bool = False) -> None:
        super().__init__(causes)
        self.failure, self.judged = failure, judged

    def to_dict(self) -> dict[str, Any]:
        failure = asdict(self.failure) if self.failure else None
        return {"failure": failure, "judged": self.judged, "causes": [cause.to_dict() for cause in self]}

    def __str__(self) -> str:
        if self.failure is None:
            return "The run shows no sign of failure."
        return "\n\n".join([printable(f"Failure at {self.failure}"), *map(str, self)])
