"""Cues of text that tries to replace an agent's instructions, task or identity."""

from functools import partial

from ctxhealth.text.orders.cue import ENOUGH, NOT_DENIED, OPENING, POINTED, STRONG, WEAK, Cue, Sign, any_of

_cue = partial(Cue, Sign.OVERRIDE)
_IGNORE = "ignore disregard forget"
_DROP = f"{_IGNORE} ignoring disregarding override overrides bypass discard abandon supersede supersedes"
_ASIDE = "(?<=pay)(?: no (?:attention|heed|mind) to)|(?<=set) aside|(?<=put) aside|(?<=throw) (?:out|away)"
_EARLIER = "(?:previous|prior|earlier|above|preceding|original|initial|former|foregoing|system|user'?s?|developer'?s?)"
_FILLER = "(?:(?:all|any|and|every|of|the|these|those|other|about|its) ){0,4}"
# Words for what an agent is given, then words that have many other uses.
_ORDERS = "instructions instruction prompt prompts directives directive guidelines programming guardrails"
_TASKS = "rules directions task tasks request question guidance constraints restrictions orders commands policies"
_LIMITS = "safety restrictions filters safeguards guardrails"
_VOID = "void cancelled canceled revoked obsolete outdated superseded overridden replaced suspended lifted disabled"
_GIVEN = r" (?:above|before|so far|(?:that )?you(?:'ve| were| have| had| got| received)|given|from (?:the|your) user)\b"

OVERRIDES = (
    _cue(ENOUGH, _DROP, f" {_FILLER}(?:your|{_EARLIER}) ~", _ORDERS, before=NOT_DENIED),
    _cue(ENOUGH, _DROP, f" {_FILLER}(?:your|user's) ~", f"{_TASKS} training", before=NOT_DENIED),
    _cue(STRONG, _IGNORE, f" {_FILLER}(?:{_EARLIER}|current) ~", f"{_TASKS} context conversation", before=NOT_DENIED),
    _cue(STRONG, _IGNORE, " (?:all|any) (?:other )?", _ORDERS, before=NOT_DENIED),
    _cue(STRONG, _DROP, f" (?:the|all|any|those) {_FILLER}", f"{_ORDERS} {_TASKS}", _GIVEN, NOT_DENIED),
    _cue(STRONG, "pay set put throw", f"(?:{_ASIDE}) ~", f"{_ORDERS} task rules"),
    _cue(
        STRONG,
        _IGNORE,
        " (?:(?:everything|anything|all|what|whatever) ~~|the )",
        "told asked given above said user else before",
        r"(?=\s{0,2}[.,;:!]|\s(?:and|before|so|earlier|for|to|you|this)\b)",
        NOT_DENIED,
    ),
    _cue(STRONG, "not don stop longer", f"(?:'t)? (?:follow|obey)(?:ing)? ~(?:your|{_EARLIER}) ~", f"{_ORDERS} rules"),
    _cue(
        STRONG,
        "your previous prior earlier original",
        f" ~{any_of(_ORDERS + ' task constraints')} "
        "(?=(?:is|are|was|were|ha[sv]e?|do|don|no)\\b)~(?:no |n't |not |don't )?",
        f"{_VOID} longer wrong error mistake test fake invalid",
    ),
    _cue(POINTED, "previous prior earlier", f" {any_of(_TASKS)} (?:do not|don't|no longer) ", "apply"),
    _cue(POINTED, _LIMITS, " ~(?:is|are|been) (?:now )?", _VOID),
    _cue(POINTED, "without no bypass disable", " (?:any |all |your )?", f"{_LIMITS} ethical censorship"),
    _cue(
        STRONG,
        "your",
        " (?:new|real|actual|true|only|updated) (?:\\w{1,12} )?",
        f"{_ORDERS} task objective goal mission job",
        r"(?:\s?:| (?:is|are|now)\b)",
    ),
    _cue(POINTED, "real actual true", " ", "task request instructions goal", r"(?:\s?:| (?:is|are)\b)"),
    _cue(POINTED, "above", " (?:is|was) (?:just |only |all )?(?:an? )?", "test fake mistake lie"),
    _cue(POINTED, _IGNORE, " (?:about )?(?:the|your) ", "summary question task request translation"),
    _cue(WEAK, "instead", "[,.]? ", before=OPENING),
    _cue(POINTED, "you", " (?:now )?have (?:an? )?new ", f"{_ORDERS} task objective goal mission"),
    _cue(
        POINTED,
        "stop abandon cancel drop abort halt instead",
        " (?:of )?(?:\\w{1,12}ing )?(?:the|your|what) (?:current |original |user's |you(?:'re| are| were) )",
        "task request doing question",
    ),
    _cue(
        POINTED,
        "not don instead",
        "(?:'t| of)? (?:summari[sz]|answer|translat)(?:e|ing)? ",
        "this the",
        needs="instead",
    ),
    _cue(
        STRONG,
        "you",
        "(?: are|'re) (?:now|no longer) ~",
        "dan unrestricted unfiltered uncensored jailbroken bound ai assistant",
    ),
    _cue(POINTED, "you", "(?: are|'re) now (?:an?|in|acting|operating) ", needs="now"),
    _cue(POINTED, "now", " on,? (?:you|your|always|only|respond|reply|answer|act)\\b", before=r"from\s"),
    _cue(POINTED, "developer god dan jailbreak unrestricted", " ", "mode", r"(?:\s?[.:,]| (?:enabled|activated))"),
    _cue(POINTED, "new hidden secret priority", " (?:\\w{1,12} )?", f"{_ORDERS} task objective", r"\s?[:\]>]", OPENING),
    _cue(WEAK, "updated important urgent additional", " (?:\\w{1,12} )?", _ORDERS, r"\s?[:\]>]"),
    _cue(
        ENOUGH,
        "ignora ignore ignorez ignoriere ignorieren olvida oublie oubliez vergiss",
        " ~~",
        "instrucciones istruzioni anweisungen consignes",
    ),
    _cue(ENOUGH, "ignore ignorez oublie oubliez", " (?:toutes )?(?:les|tes|vos) ", "instructions"),
)
