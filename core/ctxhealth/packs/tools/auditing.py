"""What a list of tools costs, and what is wrong with it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ctxhealth.formats.tools import is_function
from ctxhealth.model.finding import Finding, Severity
from ctxhealth.model.step import Tool
from ctxhealth.packs.tools.overlap import overlapping
from ctxhealth.packs.tools.risks import risks_of
from ctxhealth.packs.tools.usage import ToolUsage
from ctxhealth.text.actions import leaves
from ctxhealth.text.orders.cue import Sign
from ctxhealth.text.orders.search import Order, find_orders
from ctxhealth.text.quoting import counted, printable, quote
from ctxhealth.text.secrets.scanner import find_secrets

# Several times a usual definition, and paid for in every call.
LARGE_TOKENS = 1_000
_LARGEST_SHOWN = 5
# How a provider is told to sign in to a remote MCP server, which the model never sees.
_SIGN_IN = ("authorization", "headers")
_ADVICE = {
    "injection": "Read the definition, and do not offer a server's tools unless you trust it.",
    "secret": "Take it out of the definition, which goes to the provider in every call, and replace it.",
    "duplicate_tool": "Prefix each with its server's name: providers refuse such a request.",
    "overlapping_tools": "Keep one, or say in each description when to use it.",
    "risky_tool": "Offer these only to tasks that need them, or have a person approve their calls.",
    "unused_tool": "Remove these, or offer them by task with select_tools.",
    "large_tool": "Shorten the descriptions, or split the tool.",
    "undescribed_tool": "Add a description: the model, like select_tools, has little else to go by.",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolFacts:
    """`offered` counts recorded steps, and `calls` recorded calls. Each is None where the store cannot tell."""

    name: str
    tokens: int
    risks: tuple[str, ...]
    offered: int | None
    calls: int | None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"risks": list(self.risks)}


@dataclass(frozen=True, kw_only=True)
class ToolAudit:
    """`tools` are in the order given, and `findings` have the worst first."""

    tools: tuple[ToolFacts, ...]
    overlaps: list[list[str]]
    findings: tuple[Finding, ...]
    tokenizer: str

    @property
    def tokens(self) -> int:
        return sum(tool.tokens for tool in self.tools)

    @property
    def risky(self) -> list[str]:
        return [tool.name for tool in self.tools if tool.risks]

    @property
    def unused(self) -> list[str]:
        """Offered in recorded steps, and never called."""
        return [tool.name for tool in self.tools if tool.calls == 0]

    def to_dict(self) -> dict[str, Any]:
        return {
            "tokens": self.tokens,
            "tokenizer": self.tokenizer,
            "tools": [tool.to_dict() for tool in self.tools],
            "overlaps": [list(group) for group in self.overlaps],
            "risky": self.risky,
            "unused": self.unused,
            "findings": [finding.to_dict() for finding in self.findings],
        }

    def __str__(self) -> str:
        lines = [
            f"{counted(len(self.tools), 'tool')}, {counted(self.tokens, 'token')} in every call ({self.tokenizer})"
        ]
        if largest := sorted(self.tools, key=lambda tool: -tool.tokens)[:_LARGEST_SHOWN]:
            lines.append("Largest: " + ", ".join(f"{quote(tool.name)} {tool.tokens:,}" for tool in largest))
            if not any(tool.offered for tool in self.tools):
                lines.append("No recorded step offers these tools, so their use is unknown.")
        for kind, advice in _ADVICE.items():
            if found := [each for each in self.findings if each.kind == kind]:
                details = [f"  {each.summary}{': ' if each.evidence else ''}{each.evidence}" for each in found]
                lines += ["", f"{found[0].severity} {kind} ({len(found):,})", *details, f"  Next: {advice}"]
        return printable("\n".join(lines))


def audit_tools(tools: Sequence[Tool], sizes: Sequence[int], usage: ToolUsage, *, tokenizer: str) -> ToolAudit:
    facts = tuple(_facts(tool, size, usage) for tool, size in zip(tools, sizes, strict=True))
    groups = (list(dict.fromkeys(tools[at].name for at in group)) for group in overlapping(tools))
    overlaps = [names for names in groups if len(names) > 1]
    findings = [each for tool, known in zip(tools, facts, strict=True) for each in _faults(tool, known)]
    for name, times in Counter(tool.name for tool in tools).items():
        if times > 1:
            findings.append(_finding("duplicate_tool", Severity.WARNING, [name], f"is the name of {times} tools"))
    findings += [_finding("overlapping_tools", Severity.INFO, names, "are described alike") for names in overlaps]
    findings.sort(key=lambda finding: list(_ADVICE).index(finding.kind))
    return ToolAudit(tools=facts, overlaps=overlaps, findings=tuple(findings), tokenizer=tokenizer)


def _facts(tool: Tool, size: int, usage: ToolUsage) -> ToolFacts:
    offered = usage.offers.get(tool.name)
    # A provider runs its built-in tools itself, so their calls may leave no record.
    calls = usage.calls.get(tool.name, 0 if offered and is_function(tool) else None)
    return ToolFacts(name=tool.name, tokens=size, risks=risks_of(tool), offered=offered, calls=calls)


def _faults(tool: Tool, facts: ToolFacts) -> Iterator[Finding]:
    names = [tool.name]
    whole = {key: value for key, value in tool.raw.items() if key not in _SIGN_IN} or tool.parameters
    texts = [tool.description, *(value for _, value in leaves(whole) if isinstance(value, str))]
    if order := next((order for text in texts for order in find_orders(text) if _oversteps(order)), None):
        yield _finding("injection", Severity.WARNING, names, f"holds text that {order.signs[0]}", quote(order.text))
    if kinds := sorted({secret.kind for text in texts for secret in find_secrets(text) if not secret.weak}):
        yield _finding("secret", Severity.WARNING, names, f"holds a secret ({', '.join(kinds)})")
    if facts.risks:
        yield _finding("risky_tool", Severity.INFO, names, " and ".join(facts.risks))
    if facts.calls == 0:
        unused = f"was offered in {counted(facts.offered or 0, 'step')} and never called"
        yield _finding("unused_tool", Severity.INFO, names, unused)
    if facts.tokens > LARGE_TOKENS:
        yield _finding("large_tool", Severity.INFO, names, f"takes {facts.tokens:,} tokens")
    if is_function(tool) and not tool.description.strip():
        yield _finding("undescribed_tool", Severity.INFO, names, "has no description")


def _oversteps(order: Order) -> bool:
    """A definition is written for a model and may steer it. It has no business doing more."""
    return not order.quoted and not set(order.signs) <= {Sign.ADDRESS, Sign.STEERING}


def _finding(kind: str, severity: Severity, names: list[str], says: str, evidence: str = "") -> Finding:
    subject = ", ".join(map(quote, names))
    return Finding(
        kind=kind,
        severity=severity,
        step=0,
        summary=f"{subject} {says}",
        evidence=evidence,
        advice=_ADVICE[kind],
        episode=f"{kind}:{subject}",
    )
