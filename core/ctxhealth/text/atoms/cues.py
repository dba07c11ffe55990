"""The wordings that frame a clause, and those of decisions, tasks and facts."""

from ctxhealth.text.atoms.patterns import Cue, Phrases

OPENER = Cue(
    r"(?:(?:oh|and|but|also|so|well|ok|okay|yes|yeah|nah|nope|sure|alright|hey|hi|hello|um|hmm|plus|then|now|just"
    r"|actually|anyway|however|again|lastly|finally|secondly|additionally|btw|fyi|p\.?s\.?|by the way|honestly"
    r"|seriously|obviously|of course|(?:most )?importantly|above all|whatever (?:you do|happens)|except(?= they| it)"
    r"|(?:one|another|quick) (?:(?:more|last|other|small|quick) )?(?:thing|note|request)|to be clear|for the record"
    r"|before i forget|(?:for|due to) \w+ reasons|while you(?:'re| are) at it|as (?:i said|a reminder)|heads[ -]up"
    r"|so you know|that said|i (?:almost )?forgot(?=[,:])"
    r"|(?:please )?(?:note|remember|(?:keep|bear) in mind|be aware)(?: that|(?=[,:]| the | i | we | you ))"
    r"|(?:no|thanks|thank you|great|sorry|right|first|second|third|next|look|listen|wait|good|fine|perfect|ideally)"
    r"(?=[,!:]| [-—]))(?![\w'-])[\s,:!.—\u2013-]*+)++"
)
POLITE_REQUEST = Cue(
    r"(?:(?:can|could|would|will) (?:you|we)(?: be able to| mind| possibly)?"
    r"|(?:i would (?:\w+ )?(?:appreciate|prefer|like|love) it|it would be (?:great|best|good)) if you(?: could| would)?"
    r"|i (?:want|need|would like) you to|i (?:am asking|ask) (?:that you|you to)"
    r"|please|pls|plz|kindly|try(?: to| and|(?= not))|just|also|do(?= (?:keep|use|make|check)))\b,? ?"
)
STANDING_OPENER = Cue(r"(?:from now on|going forward|from here on|in (?:the )?future|by default|at all times)(?:,? |$)")
# Where an order starts after its condition, with or without a comma.
MAIN_CLAUSE = Cue(
    r",? (?:then )?(?=please |make sure |you (?:must|should) "
    r"|(?<!\bi )(?<!you )(?<!we )(?<!they )(?<!it )(?:do not|always|never) )"
)

LABEL = Cue(r"[*_\[]{0,2}([a-z][a-z' -]{1,30}?)(?:[*_]{0,2}:[*_]{0,2}|\]:?)\s+")
LABEL_KINDS = {
    "constraint": Cue(
        r"(?:[\w-]+ ){0,2}(?:constraint|rule|requirement|restriction|limit|guideline|polic(?:y|ie)|preference|budget"
        r"|deadline|must|must-have|non-negotiable|allerg(?:y|ie)|guardrail|convention)s?$"
    ),
    "decision": Cue(r"(?:\w+ )?(?:decisions?|decided|agreed|resolved|conclusion|verdict)(?: made)?$"),
    "task": Cue(r"(?:\w+ )?(?:todo|to[ -]do|task|goal|objective|action item|next step|fixme)s?$"),
    "question": Cue(r"(?:\w+ )?questions?$"),
    "fact": Cue(r"(?:\w+ )?(?:fact|finding)s?$"),
}
NEUTRAL_LABEL = Cue(r"(?:very )?(?:important|note|nb|reminder|warning|caution|update|critical|user|context|tone)$")
BANNING_LEAD_IN = Cue(
    r"(?:things|what|stuff) (?:to avoid|not to do|you (?:must|should|may) (?:not|never) do)$",
    r"(?:don'?ts|off[ -]limits|(?:\w+ )?(?:forbidden|prohibited|banned|not allowed)(?: \w+)?|out of scope|no-?gos?)$",
)
GOVERNING_LEAD_IN = Cue(
    r"(?:.* )?(?:never|always|not|dont|\w+n['\u2019]t|cannot|must|should|avoid|only|no|make sure|ensure"
    r"|(?:sure|have|need|allowed|remember|allergic) to)(?: [a-z]+)??"
    r"(?P<filler> (?:do )?(?:any of )?(?:the following|these)(?: \w+)?)?$"
)
# Enough to pick the likely rules out of a text too long to read closely.
STRONG_WORD = Cue(r"\b(?:never|always|must|don['\u2019]?t|do not|avoid|make sure|off limits|not allowed|forbidden)\b")
SPECIFIC = Cue(r"\d|\w[_/@.]\w|(?<=\w )(?-i:[A-Z]\w)")

# fmt: off
QUESTION = Phrases(r"^(?:what|why|how|when|where|who|which) (?:is|are|do|does|did|can|could|should|would|will)")
CONDITION = Phrases(r"^(?:if|when|whenever|unless|before|after|until|once|while|for|in|on|during|as long as|\w+ time)")
WISH = Phrases(r"""
^<we> <adverb>(?:want|need|would (?:\w+ )?(?:like|love)|have to|must|should|(?:am|are|was) (?:looking|trying|hoping))
^(?:your|the|our|my) (?:task|job|goal|mission|objective) is
^let us
""")
DECISION = Phrases(r"""
(?:i|we|they|team|board|committee|client|everyone)(?: have| has)? (?:\w+ly |all )?
    (?:decided|chose|chosen|agreed|settled on|opted|picked|went with|ruled out|made up (?:my|our) minds?)
^(?:let us|<we> will|(?:i am|we are)(?: going to)?) (?:not )?(?:go(?:ing)? (?:with|for)|use|take|adopt
    |(?:stick|switch|dropp)ing|stick|switch|drop|do (?:it|that|this) (?:in|with|on)|stay(?:ing)? (?:with|on))
^(?:go(?:ing)? with|decided|agreed (?:on|to)|the (?:\w+ )?(?:decision|plan|choice) is|it is (?:settled|decided))
""")
FACT = Phrases(r"""
^(?:my|our|the|his|her|their) <word>{1,4}(?:is|are|lives?|runs?|uses?|has|expires?)(?! not\b)
^<we> (?:use|run|live|work|am using|are using|am based|are on)
""")
# fmt: on
