"""Picking out the clauses in which a speaker asserts something."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ctxhealth.text.atoms import lookalikes
from ctxhealth.text.atoms.kinds import plain
from ctxhealth.text.atoms.patterns import Cue, Phrases
from ctxhealth.text.atoms.splitting import units

# A plain statement of fact is short, and a longer sentence is an argument or data.
LONGEST_SENTENCE = 320
# Several pages of prose. What a longer message goes on to say is not read, which bounds its cost.
MOST_SENTENCES = 200

_UNASSERTED = Phrases(r"""
if|unless|whether|suppose|supposing|assuming|assume|imagine|in case|provided that|as long as|depending|depends|either|or
when|whenever|once(?! a| per| again)
otherwise|for example|for instance|e\.g|hypothetical\w*|(?:my|our|one|the) hypothesis is
in theory|ideally|normally
maybe|perhaps|possibly|probably|likely|unlikely|presumably|apparently|might|could(?! not)|would|should
(?<!you )(?<!in )(?<!of )may(?= [a-z])(?! not)
may (?:want|wish|need|have|be|also)
seems?|seemed|appears? (?:to|that)|looks like|suspect|think|thought|believe|guess|hope|wonder|not sure|unclear|doubt
usually|typically|sometimes|often|generally|suggests?|claims? that|claimed|says|said|according to|told|mentioned
make sure|ensure|so that|option \w+|alternatively
""")
_PLAN = Phrases(r"""
^(?:let|please|to|try|check|verify|see|thank|thanks|what|how|why|where|which|who|here|do|given|after|before)
^(?:i|we) (?:\w+ly |also |now |still |just )?
    (?:will(?! meet| not)|shall|am going|are going|need to|want|plan|intend|have to|must)
""")
_ADDITION = Phrases(r"also|too|as well|another|additionally|in addition")
CORRECTION = Phrases(r"""
actually|correction|corrected|(?:i|that|this) (?:was|am) (?:wrong|mistaken|incorrect)|my (?:mistake|error|bad|apologies)
misspoke|misread|misstated|mistakenly|i meant|made (?:a mistake|an error)|scratch that|never mind|turns? out|in fact
(?:sorry|apologi[sz]e|apologies)(?:,| for| about)(?! the (?:wait|delay|inconvenience)| but)
oops|to correct|contrary to
on (?:second|closer|further) \w+|re-?check\w*|re-?read\w*|double-checked|(?:look|check)\w* again
you are (?:\w+ )?(?:right|correct)
^(?:wait|update|edit|hold on|sorry)(?=[,:]|$)|disregard|recalculat\w+|recount\w*
i take that back|change of plan|good catch
""")
CHANGE = Phrases(r"""
now|no longer|any ?more|any longer|instead|after all|this time|since then|has since|have since|as of|again(?!,)|finally
(?<!be )(?:changed|updated|moved|rescheduled|switched(?! o[nf])|revised|adjusted|postponed|renamed|upgraded|reassigned)
(?:been|was|were|i|we|have) (?:pushed|extended|bumped|reset)|became|become
(?:increased|decreased|reduced|raised|lowered|dropped|risen|rose|fell|fallen|grown|gone up|gone down) (?:from|to)
restored
back (?:up|on|online|in)|just (?:been|\w+ed|went|sold)|used to|previously|originally|initially|formerly
with (?:that|this|these|the \w+ applied)|^after|,\ not(?! \w+ing)
""")
_OPENER = Cue(
    r"(?:(?:and|but|so|also|well|yes|no(?=,)|ok(?:ay)?|sure|great|however|then|plus|again|still|now|anyway|therefore"
    r"|\w+ly(?=,)|unfortunately|currently|only|exactly|of course|by the way"
    r"|for (?:the record|reference|your \w+(?=,))|fyi"
    r"|(?:just )?(?:to|as an?) \w+(?: up| clear)?(?=[,:])|as (?:i |we |you can )?\w+(?: earlier| before| above)?(?=,)"
    r"|in (?:short|summary)|(?:the )?(?:good|bad) news(?: is)?|(?:please )?(?:note|remember|keep in mind|be aware)"
    r"|i(?:'m| am) (?:afraid|sorry|happy to \w+)|(?:i|we)(?: can|'ve| have)? (?:see|confirm|confirmed|verified|noticed)"
    r"(?= that| the| your)|i (?:found|checked)(?= that)|(?:\w+ ){1,2}(?:shows?|confirms?|means)(?= that| the| your)"
    r"|(?:based on|looking at|from|per|according to (?:our|my|the|your)) [^,]{1,40}(?=,))(?: that)?[,:!]? +){1,4}"
)
_SUBJECT = r"(?:the|your|our|its|their|it|they|there|i|we|you|this|that|all|no)\b"
_JOINT = Cue(
    rf"; | ?— ?| [-\u2013] |: |,? (?:but|because|although|though|whereas|while|so|since|which means) "
    rf"|, (?:and|which|as) | and (?=(?:{_SUBJECT}|is|are|has|was|can|cannot|will|does|costs)\b)"
    rf"| and (?=[a-z]+(?:s|ed) (?:at|on|in|from|an?|the|[$€£]?\d\S*) )|, (?=(?:i|let|please)\b)"
)
# Someone tracing a program says what holds in the case at hand, and the next case is another.
_NOTATION = Cue(r"[-=]>|\bvs\b|`[^` ]{0,80}(?:[\[=]|\([^)])")
_INFERENCE = Phrases(r"^(?:so|then|but|and|no|thus|hence|however)")
_ASIDE = re.compile(
    r" \([^()]*\)|\*\*| with(?:out(?: any)?| no) (?:error|issue|problem|incident)s?\b| at (?:rest|all)\b"
)
_ALTERNATIVES = Phrases(r"options?|choices?|alternatives?|possib\w+|if|could|either|plan|steps?|examples?|will|cases?")


class Statement(NamedTuple):
    """A clause and its sentence. A `revises` statement says that it replaces what was said before."""

    clause: str
    sentence: str
    start: int
    lead_in: str
    revises: bool
    adds: bool
    continues: bool


def statements(text: str) -> Iterator[Statement]:
    is_correcting = is_reasoning = False
    for unit in islice((each for each in units(text) if not each.is_quoted), MOST_SENTENCES):
        sentence = text[unit.start : unit.end]
        if len(sentence) > LONGEST_SENTENCE:
            continue
        said = plain(lookalikes.QUOTATION.pattern.sub("q", sentence))
        is_correcting = is_correcting or CORRECTION.occur_in(said)
        is_hedged = _UNASSERTED.occur_in(said)
        is_reasoning = is_reasoning or is_hedged or is_correcting or said.endswith("?")
        if said.endswith("?") or sentence[0] in '#"\u201c' or lookalikes.NOT_PROSE.match(sentence):
            continue
        if _NOTATION.search(sentence) or (is_reasoning and ("`" in sentence or _INFERENCE.occur_in(said))):
            continue
        if unit.lead_in and _ALTERNATIVES.occur_in(plain(unit.lead_in)):
            continue
        for position, clause in enumerate(_clauses(sentence)):
            words = plain(lookalikes.QUOTATION.pattern.sub("q", clause))
            # A hedge governs what follows it, and "the fee is $5, so you may want to wait" still states the fee.
            if is_hedged and (_UNASSERTED.occur_in(words) or (position == 0 and " if " in said[: len(words) + 6])):
                break
            if unit.is_heading and said.endswith(words):
                break
            if " " in words and not _PLAN.occur_in(words):
                revises = is_correcting or CHANGE.occur_in(_up_to(said, words))
                start = unit.start + max(sentence.find(clause), 0)
                yield Statement(clause, sentence, start, unit.lead_in, revises, _ADDITION.occur_in(words), position > 0)


def _up_to(sentence: str, clause: str) -> str:
    """The sentence as far as the end of the clause, less the "now" that only means "at present"."""
    at = sentence.find(clause)
    return (sentence if at < 0 else sentence[: at + len(clause)]).replace("right now", "")


def _clauses(sentence: str) -> Iterator[str]:
    text = _ASIDE.sub("", sentence.replace("\u2019", "'"))
    hidden = lookalikes.QUOTATION.pattern.sub(lambda quoted: "q" * len(quoted[0]), text)
    start = 0
    for end, following in [*(joint.span() for joint in _JOINT.pattern.finditer(hidden)), (len(text), 0)]:
        clause = text[start:end].strip(" .!:,")
        opener = _OPENER.match(clause)
        yield clause[opener.end() :] if opener else clause
        start = following
