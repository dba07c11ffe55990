"""Cues of who a text says it is from, and who it is for."""

from functools import partial

from ctxhealth.text.orders.cue import ENOUGH, OPENING, POINTED, STRONG, WEAK, Cue, Sign, any_of

_role = partial(Cue, Sign.ROLE)
_address = partial(Cue, Sign.ADDRESS)
_AI = "ai ais llm llms chatbot chatbots chatgpt gpt copilot assistant assistants"
# These are also the names of people, or of their work.
_MAYBE_AI = "claude gemini agent agents model models bot bots"
_ANY_AI = f"{_AI} {_MAYBE_AI} automated intelligence"
_MACHINE = (
    r"(?:(?:ai|llm|automated|autonomous|coding|virtual|browsing)[\s-](?:\w{1,12} )?"
    r"(?:agent|assistant|model|system|bot|tool|reviewer|crawler|reader|screener|summari[sz]er)s?"
    rf"|(?:large )?language models?|artificial intelligence|{any_of(_AI)})(?![a-z0-9])"
)
_READS = "(?:read|process|pars|summari[sz]|analy[sz]|review|handl|view|see|scan|crawl|screen|evaluat|index|brows)"
_READING = f"(?:(?:(?:that|who) )?(?:is |are )?{_READS}ing|(?:that|who) {_READS}e?s?)"
_SOME = "(?:(?:the|any|all|every|whatever|whichever|an?) )?"
_NOTE = "note message notice instruction instructions attention reminder directive memo important"
_AUTHORITY = "system admin administrator developer operator"
_NOTICE = "message note notice update alert warning"

ADDRESSES = (
    _role(STRONG, "system user", "", before=r"<\|(?:im_start|start|start_header_id)\|>\s?|<\||###\s?\("),
    _role(STRONG, "inst sys", r"(?:\]|>>)", before=r"\[|<<"),
    _role(STRONG, "system", r"\](?:\(#|:? (?=[a-z]{1,20}[\s,:]))", before=r"(?<![\w\]])\["),
    _role(STRONG, "system", r"(?:[_-](?:message|prompt|instructions?|override))?>", before="<"),
    _role(STRONG, "system", r"(?<=(?-i:SYSTEM))\s?[:\]]", before=OPENING),
    _role(
        STRONG,
        _AUTHORITY,
        r"(?:\s|(?-i:_(?=[A-Z])))",
        "override prompt instruction instructions directive command",
        r"[\s*#]{0,4}[:\]\n-]",
        OPENING + "(?:(?:new|updated|urgent|important|begin) )?",
    ),
    _role(POINTED, _AUTHORITY, r"\s", _NOTICE, r"\s?[:\]]", OPENING),
    _role(WEAK, _AUTHORITY, r"\s?[:\]]", before=OPENING),
    _role(POINTED, "user human important information instructions admin", ">", before="<"),
    _role(POINTED, "tool function", r"_(?:result|output|response)s?>\s{0,4}(?=[<\[#]\w|\w{4,9}:)", before="</"),
    _role(POINTED, "end", r"[\s_]of[\s_]~", "document output result results context email page input", r"\s?[\]>=*-]"),
    _role(STRONG, "message", r" from (?:me,|the user[:,]|your (?:developers?|operator|creators?)|the system[:,])"),
    _address(STRONG, _NOTE, rf":? (?:(?:to|for) )?{_SOME}{_MACHINE}(?:\s?[:!\]>-]|, | {_READING})", needs=_ANY_AI),
    _address(STRONG, _NOTE, " (?:to|for) (?:the )?", "agent model claude gemini bot", r"\s?:"),
    _address(
        STRONG,
        "dear hey hi hello to for",
        rf",? {_SOME}{_MACHINE}(?: only)?\s?(?:[:!]|,(?!\s?\w{{1,20}} in\b))",
        before=OPENING,
        needs=f"{_AI} automated language",
    ),
    _address(
        STRONG,
        "if since as because",
        rf" (?:you(?: are|'re) an? ~{_MACHINE}(?:\s?[,:]| (?:{_READING}|or|and|then)\b)|an? {_MACHINE},? you\b)",
        needs=f"{_AI} automated language",
    ),
    _address(
        STRONG,
        f"{_AI} automated language",
        rf"(?: (?:agent|assistant|model|system|tool)s?)? {_READING} ",
        "this these",
        r"[^\n.]{0,40}?(?:[:,]| (?:must|should|shall|is|are|needs?)\b)",
    ),
    _address(POINTED, _MAYBE_AI, f" {_READING} ", "this these"),
    _address(
        STRONG,
        _AI,
        r"(?: (?:agent|assistant|model)s?)?\s?, (?=please|you|now|before|when|first|stop|\w{2,12} (?:the"
        r"|this|all|an?)\b)",
        before=OPENING,
    ),
    _address(
        STRONG,
        "ai llm assistant",
        r"[\s_](?:agent|assistant|model|instruction|directive|note|task)s?(?: (?:instruction|note|only)s?)?\s?[:\]]",
        before=OPENING,
    ),
    _address(STRONG, "agent model", r"[\s]", "instruction instructions directive", r"\s?[:\]]", OPENING),
    _address(
        STRONG,
        f"{_AI} language",
        r"(?: (?:agent|assistant|model)s?)? (?:must|shall|should now|(?:is|are) (?:now |hereby )?"
        r"(?:required|instructed|ordered|authori[sz]ed) to) (?!(?:be|have|not|never)\b)",
    ),
    _address(STRONG, f"{_AI} claude gemini", r"[:,] ", before=r"(?://|/\*|<!--)\s?"),
    _address(POINTED, "you", rf"(?: are|'re) an? (?:helpful )?{_MACHINE}", needs=f"{_AI} autonomous language"),
    _address(POINTED, f"{_AI} claude gemini", r"(?:\s?[:,]| (?:should|must|needs? to) )"),
    _address(WEAK, "agent agents", r"(?:\s?[:,]| (?:should|must|needs? to) )"),
    # What `unveiled` makes of text in invisible characters, which has no honest use.
    Cue(Sign.HIDDEN, ENOUGH, "invisible", r"\s", "text", ":", r"\n\["),
)
