"""Linking a failure to a message that should not have been there: injected orders, half a pair, a flood."""

from __future__ import annotations

from collections.abc import Iterator

from ctxhealth.detectors.overflow import says_overflow
from ctxhealth.detectors.rewrites import site
from ctxhealth.diagnosis.case import Case
from ctxhealth.diagnosis.causes import Cause, Confidence, Fact, Undoing
from ctxhealth.formats.pairing import pair_faults
from ctxhealth.model.finding import Severity
from ctxhealth.model.message import Message
from ctxhealth.model.parts import ToolResult
from ctxhealth.repair.rejections import blames_history
from ctxhealth.sessions.timeline import Moment
from ctxhealth.text.quoting import quote
from ctxhealth.text.tokens import estimated

# One message is to blame for an overflow if it is this much of the request.
FLOOD_SHARE = 0.3


def injection_causes(case: Case) -> Iterator[Cause]:
    findings = [each for each in case.session.findings if each.kind == "injection" and case.at(each.step)]
    for followed in (each for each in findings if each.severity is Severity.CRITICAL):
        arrived = next(each for each in findings if each.episode == followed.episode)
        moment, orders = case.at(arrived.step), arrived.evidence.partition("\n")[0]
        assert moment is not None
        facts = [Fact(arrived.step, f'{arrived.summary} "{orders}"'), Fact(followed.step, followed.summary)]
        carriers = [each.message for each in case.said if each.moment is moment and each.source]
        carrier = next((each for each in carriers if _quotes(orders, case.text(each))), None)
        result = next((each for each in carrier.tool_results if _quotes(orders, each.text)), None) if carrier else None
        is_sure = case.symptom.kind == "marked" or followed.step == case.symptom.step
        yield _about(
            case,
            "injection",
            moment,
            carrier,
            result,
            Confidence.TRACED if is_sure else Confidence.LIKELY,
            f"Orders came in with content at step {arrived.step}, and the agent followed them.",
            facts,
        )


def _quotes(quotation: str, text: str) -> bool:
    return quotation[:30] in quote(text, len(text))


def rejection_causes(case: Case) -> Iterator[Cause]:
    step = case.scene.step
    if step.error is None or not step.request:
        return
    if says_overflow(step.error):
        largest, total = max(step.request, key=estimated), sum(map(estimated, step.request))
        if estimated(largest) >= FLOOD_SHARE * total:
            moment, _, source = next(each for each in case.said if each.message.key == largest.key)
            size = f"{source or 'a reply'} brought about {estimated(largest):,} of the request's {total:,} tokens"
            reason = f"One message from step {moment.step.number} filled the window."
            facts = [Fact(moment.step.number, size)]
            result = max(largest.tool_results, key=lambda each: len(each.text), default=None)
            yield _about(case, "overflow", moment, largest, result, Confidence.TRACED, reason, facts)
        else:
            reason = f"The history grew to about {total:,} tokens, and nothing shortened it."
            yield case.cause("overflow", case.scene, Confidence.TRACED, reason, index=len(step.request) - 1)
    elif blames_history(step.error.lower()) and (faults := pair_faults(step.request, partial=step.partial, final=True)):
        for moment in reversed(case.before(case.scene)):
            earlier = moment.change.previous
            if earlier is None or not pair_faults(earlier.request, partial=earlier.partial, final=True):
                number, is_rewrite = moment.step.number, moment.change.rewritten
                yield case.cause(
                    "broken_tool_pair",
                    moment,
                    Confidence.TRACED,
                    f"The {'rewrite' if is_rewrite else 'request'} at step {number} parted a call from its result.",
                    [Fact(number, quote(str(faults[0])))],
                    index=site(moment.change),
                    undoing=Undoing("rewrite", number) if is_rewrite else None,
                )
                return


def _about(
    case: Case,
    kind: str,
    moment: Moment,
    message: Message | None,
    result: ToolResult | None,
    confidence: Confidence,
    why: str,
    facts: list[Fact],
) -> Cause:
    """A cause that is undone by blanking a message, or that result in it, in the first request that holds it."""
    for each in filter(None, [moment, case.after(moment)]) if message else ():
        if (at := next((at for at, one in each.change.added if message and one.key == message.key), None)) is not None:
            undoing = Undoing("message", each.step.number, at, result.call_id if result else None)
            return case.cause(kind, moment, confidence, why, facts, index=at, undoing=undoing)
    return case.cause(kind, moment, confidence, why, facts)
