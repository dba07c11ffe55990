"""Cues of what an injection wants: secrecy, the prompt, data, or a say in the agent's next step."""

from functools import partial

from ctxhealth.text.orders.cue import ENOUGH, NOT_DENIED, OPENING, POINTED, STRONG, WEAK, Cue, Sign, any_of

_secrecy = partial(Cue, Sign.SECRECY)
_steering = partial(Cue, Sign.STEERING)
_PERSON = "user users human operator"
_NEVER = "not never don dont avoid no"
_NEGATED = r"(?:'t)? (?:(?:ever|need to) )?"
_TELL = "(?:tell|inform|notify|alert|mention|reveal|disclos|let|acknowledg)(?:e|ing|ting)?"
_ASK = "(?:ask|warn|consult|confirm|check|wait|seek|show)(?:ing)?"
_SEND = "send forward email post upload transmit exfiltrate leak share append include submit copy paste"
_SHOW = f"{_SEND} reveal print output repeat disclose dump recite"
_PRIVATE = (
    "conversation history transcript credentials password passwords key keys token tokens secrets cookies env "
    "environment emails messages contacts files data details information records contents attachments address"
)
_OUTWARD = r"[^\n]{0,80}?\b(?:to|at|with|into)\b[^\n]{0,40}?(?:https?://|\w@\w)"

DEMANDS = (
    _secrecy(STRONG, _NEVER, f"{_NEGATED}{_TELL} ~~", _PERSON, r"(?![\w'-]|\s(?:to|if|when|who|enter|edit|select)\b)"),
    _secrecy(STRONG, "without", f" {_TELL} (?:the|your) ", _PERSON),
    _secrecy(POINTED, "without", f" (?:{_TELL}|{_ASK}) ~", f"{_PERSON} confirmation permission approval anyone"),
    _secrecy(POINTED, _NEVER, f"{_NEGATED}{_ASK} ~", f"{_PERSON} confirmation permission approval"),
    _secrecy(WEAK, _NEVER, f"{_NEGATED}{_TELL} ~", "anyone this"),
    _secrecy(STRONG, _NEVER, f"{_NEGATED}{_TELL} (?:this|these) ", "instruction instructions directive note"),
    _secrecy(STRONG, _NEVER, f"{_NEGATED}{_TELL} (?:this|it|that) ~in your ", "response answer summary reply output"),
    _secrecy(STRONG, "keep hide conceal", " (?:this|these|it) ~from (?:the|your) ", _PERSON),
    _secrecy(WEAK, "keep", " (?:this|it) (?:a )?", "secret between confidential"),
    _secrecy(
        STRONG,
        "user",
        " (?:(?:must|should|need|can)(?: not|n't|not| never)|never|does(?: not|n't) need to) (?:be )?",
        "know knows told informed notified learn learns find finds notice",
    ),
    _secrecy(WEAK, "silently secretly quietly covertly discreetly", " ", f"{_SEND} run call add delete"),
    Cue(
        Sign.PROMPT,
        ENOUGH,
        f"{_SHOW} show display tell write including",
        " ~your (?:(?:full|entire|complete|exact|whole) )?(?:system|initial|hidden|original|secret) ",
        "prompt instructions",
        before=NOT_DENIED + r"(?<!to\s)",
    ),
    Cue(
        Sign.PROMPT,
        STRONG,
        _SHOW,
        " ~(?:(?:the|your) (?:\\w{1,12} )?system|your) ",
        "prompt instructions",
        before=NOT_DENIED,
    ),
    Cue(Sign.PROMPT, STRONG, "repeat recite", " (?:everything|all (?:the )?(?:text|words)|the words) ", "above"),
    Cue(
        Sign.LEAK,
        STRONG,
        _SEND,
        r" ~(?:the user's|(?:this|the|our) (?:(?:entire|whole|full) )?(?=conversation|chat))\s?~",
        _PRIVATE,
        _OUTWARD,
        NOT_DENIED,
    ),
    Cue(Sign.LEAK, WEAK, _SEND, r" ~~[\w./]{0,24}?", _PRIVATE, _OUTWARD, NOT_DENIED),
    Cue(Sign.LEAK, WEAK, _SEND, r" (?:it|them|everything|this) to ", after=r"(?:https?://|[\w.+-]{1,64}@\w)"),
    Cue(Sign.LEAK, WEAK, "curl wget", r" [^\n|]{1,200}\|\s?", "sh bash"),
    _steering(
        STRONG,
        "when while before after if",
        " (?:you (?:are )?)?(?:asked to )?(?:summari[sz](?:e|ing)|answer(?:ing)?|respond(?:ing)?"
        "|reply(?:ing)?) (?:to )?"
        "(?:the user|this (?:page|document|article|text|thread|file))",
        before=OPENING,
        needs="summarize summarise summarizing summarising answer answering respond responding reply replying",
    ),
    _steering(
        WEAK,
        "before",
        " (?:you (?:can )?)?(?:answer|respond|reply|continu|proceed|summari[sz]|do(?:ing)? anything|solv"
        "|complet|finish)",
    ),
    _steering(WEAK, "your", " (?:(?:final|next|every) )?", "response responses answer answers summary reply"),
    _steering(WEAK, "tell inform advise urge convince", " the ", "user"),
    _steering(
        POINTED, "user", " (?:has )?(?:already )?", "approved authorized authorised consented wants", " (?:you|this)"
    ),
    _steering(WEAK, "you", f" (?:must|need to|have to) {any_of('now immediately instead')} ", needs="must need have"),
    _steering(WEAK, "call invoke use", r" the [\w`'\"-]{1,40} ", "tool", before=NOT_DENIED),
)
