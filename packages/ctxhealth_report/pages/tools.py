"""The page of a tool catalogue."""

from __future__ import annotations

from ctxhealth.model.finding import Finding, Severity
from ctxhealth.packs.tools.auditing import ToolAudit
from ctxhealth.sessions.configuration import resolve_settings
from ctxhealth.text.quoting import counted
from ctxhealth_report.pages.page import UNKNOWN, Figure, Page, Verdict, percent, verdict_on, words

# How many of the largest tools the headline figure covers.
_LARGEST = 5


def tools_page(audit: ToolAudit, *, title: str | None) -> Page:
    tools = sorted(audit.tools, key=lambda tool: -tool.tokens)
    sizes = {tool.name: tool.tokens for tool in tools}
    overlaps = [(names, sum(sizes[name] for name in names)) for names in audit.overlaps]
    by_kind: dict[str, list[Finding]] = {}
    for finding in audit.findings:
        by_kind.setdefault(finding.kind, []).append(finding)
    is_recorded = any(tool.offered for tool in tools)
    idle = sum(tool.tokens for tool in tools if tool.calls == 0)
    largest = tools[:_LARGEST]
    return Page(
        kind="tools",
        title=title or "Tool catalogue",
        facts=[f"tokenizer: {audit.tokenizer}"],
        verdict=_verdict(audit, by_kind),
        figures=[
            Figure("Tools", f"{len(tools):,}", f"{len(audit.risky):,} risky"),
            Figure("Tokens", f"{audit.tokens:,}", "in every call"),
            Figure(f"Largest {len(largest)}", percent(sum(t.tokens for t in largest), audit.tokens), "of the tokens"),
            Figure("Overlapping", f"{sum(map(len, audit.overlaps)):,}", f"in {counted(len(overlaps), 'group')}"),
            Figure("Never called", f"{len(audit.unused):,}", f"{idle:,} tokens")
            if is_recorded
            else Figure("Never called", UNKNOWN, "no recorded step offers them"),
        ],
        body={
            "tools": tools,
            "tokens": audit.tokens,
            "overlaps": sorted(overlaps, key=lambda each: -each[1]),
            "groups": [group for kind, group in by_kind.items() if kind != "overlapping_tools"],
            "overlap_advice": next((each.advice for each in by_kind.get("overlapping_tools", ())), None),
            "is_recorded": is_recorded,
        },
    )


def _verdict(audit: ToolAudit, by_kind: dict[str, list[Finding]]) -> Verdict:
    if not audit.tools:
        return Verdict(UNKNOWN, "Nothing to judge", "The catalogue has no tool.", "Nowhere", "Check the list of tools.")
    worst = max(audit.findings, key=lambda each: each.severity.rank, default=None)
    if worst is None or worst.severity is Severity.INFO:
        what = f"{counted(audit.tokens, 'token')} in every call, for {counted(len(audit.tools), 'tool')}."
        what += f" {counted(len(audit.findings), 'note')} below." * bool(worst)
        advice = f"{words(worst.kind)}: {worst.advice}" if worst else "Nothing to do."
        if audit.tokens >= resolve_settings(None).oversized_tokens:
            advice = "Offer each task only the tools that it needs, with select_tools."
        return Verdict("ok", "No fault found", what, "Nowhere", advice)
    alike = len(by_kind[worst.kind]) - 1
    detail = f"{alike:,} more of this kind below." if alike else ""
    return verdict_on(worst, worst.episode.partition(":")[2])._replace(detail=detail)
