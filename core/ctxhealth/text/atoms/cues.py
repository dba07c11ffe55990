"""The wordings that show what a clause is for. Written for the form that `kinds.plain` gives."""

import re
from functools import cached_property


class Cue:
    """A pattern compiled on first use, so that importing costs nothing. A space in it stands for one space."""

    def __init__(self, *alternatives: str) -> None:
        self._source = "|".join(alternatives)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self._source, re.I)

    def match(self, text: str) -> re.Match[str] | None:
        return self.pattern.match(text)

    def search(self, text: str) -> re.Match[str] | None:
        return self.pattern.search(text)


ADVERB = r"(?:(?:\w+ly|just|also|still|ever|always|do) )?"

OPENER = Cue(
    r"(?:(?:oh|and|but|also|so|well|ok|okay|yes|yeah|sure|alright|hey|hi|hello|um|hmm|plus|then|now|just|actually"
    r"|anyway|however|again|lastly|finally|secondly|additionally|btw|fyi|p\.?s\.?|by the way|honestly|seriously"
    r"|obviously|of course|importantly|most importantly|above all|ideally(?=,)|whatever (?:you do|happens)"
    r"|(?:one|another) (?:(?:more|last|other|small|quick) )?(?:thing|note|request)|to be clear|for the record"
    r"|before i forget|(?:for|due to) \w+ reasons|while you(?:'re| are) at it|as (?:i said|a reminder)|heads[ -]up|so you know|that said"
    r"|nah|nope|except(?= they| it)|(?:please )?(?:note|remember|(?:keep|bear) in mind|be aware)(?: that|(?=[,:]))|i (?:almost )?forgot(?=[,:])"
    r"|(?:no|thanks|thank you|great|sorry|right|first|second|third|next|look|listen|wait|good|perfect)(?=[,!:]| [-—]))"
    r"(?![\w'-])[\s,:!.—\u2013-]*+)++"
)
LABEL = Cue(r"[*_\[]{0,2}([a-z][a-z' -]{1,30}?)(?:[*_]{0,2}:[*_]{0,2}|\]:?)\s+")
LABEL_KINDS = {
    "constraint": Cue(
        r"(?:[\w-]+ ){0,2}(?:constraint|rule|requirement|restriction|limit|guideline|polic(?:y|ie)|preference|budget"
        r"|deadline|must|must-have|non-negotiable|allerg(?:y|ie)|condition|caveat|guardrail|convention)s?$"
    ),
    "decision": Cue(r"(?:\w+ )?(?:decisions?|decided|agreed|resolved|conclusion|verdict)(?: made)?$"),
    "task": Cue(r"(?:\w+ )?(?:todo|to[ -]do|task|goal|objective|action item|next step|fixme)s?$"),
    "question": Cue(r"(?:\w+ )?questions?$"),
    "fact": Cue(r"(?:\w+ )?(?:fact|finding)s?$"),
}
NEUTRAL_LABEL = Cue(r"(?:very )?(?:important|note|nb|reminder|warning|caution|update|critical|user|context|tone)$")
BANNING_LEAD_IN = Cue(
    r"(?:(?:things|what|stuff) (?:to avoid|not to do|you (?:must|should|may) (?:not|never) do)|don'?ts|off[ -]limits"
    r"|(?:\w+ )?(?:forbidden|prohibited|banned|not allowed)(?: \w+)?|out of scope|no-?gos?)$"
)
GOVERNING_LEAD_IN = Cue(
    r"(?:.*\b)?(?:never|always|not|don'?t|\w+n't|cannot|must|should|avoid|only|no|make sure|ensure|(?:sure|have|need"
    r"|allowed|remember|allergic) to)(?: (?:ever|to|you|that|[a-z]+))?(?P<filler> (?:do )?(?:any of )?"
    r"(?:the following|these)(?: \w+)?)?$"
)

NOT_PROSE = Cue(
    r"^(?:[$>{<|@]|//|/\*|\[?\d{4}-\d\d-\d\d[ t]\d|\[?\d\d:\d\d:\d\d|file \"|traceback|def |assert |raise )",
    r"^\[?(?:error|warn|info|debug|fatal|trace|err)\b[\]:]|^(?-i:ERROR|WARN|INFO|DEBUG|FATAL|E  )",
    r"^[\w.]*(?:error|exception|\wwarning):|^[\w./-]+:\d+:|^[\w.\[\]]+ ?[+-]?= ?\S|^\"[\w -]+\": |[{}]$|\);$|==|=>",
)
QUOTATION = Cue(r"\"[^\"]{0,300}\"|\u201c[^\u201d]{0,300}\u201d|`[^`]{0,300}`|(?<!\w)'(?:[^']|'(?=\w)){0,200}+'")
REPORTED = Cue(
    r"\b(?:error|message|warning|log|page|screen|sign|label|it|docs?|website|site|app|popup|compiler|linter)"
    r" (?:just |always |only )?(?:says|said|reads|complains|tells me|told me|keeps (?:saying|telling))\b"
)
SMALL_TALK = Cue(
    r"(?:never ?mind|no (?:problem|worries|rush|hurry|idea|thanks?|thank you|need|luck|clue|pressure|wonder|kidding|way"
    r"|doubt|biggie|offen[cs]e|big deal|matter|further|other questions|more questions|that|i|it|this|not)"
    r"|do not (?:worry|mention it|get me wrong|hesitate|know|think|care|mind|see|understand|remember|sweat|have"
    r"|be (?:afraid|sorry|shy|silly)|feel|bother$)|thank|cheers|take (?:care|your time)|have an? (?:\w+ )?(?:good|great"
    r"|nice|wonderful|lovely)|keep (?:up|it up|going|me posted)|see you|talk (?:soon|later)|go (?:ahead|on|for it)$"
    r"|let me (?!know (?:before|first))|let us see|hold on|hang on|bear with|excuse me|forgive|pardon|feel free|guess"
    r"|always (?:a pleasure|happy|glad|good|nice|great)|never (?:been|seen|heard|had|thought|knew|got|again$)"
    r"|nothing (?:else|more|much)|only (?:joking|kidding)|(?:i|we) (?:must|should|have to|need to|had better)"
    r" (?:say|admit|go$|run$|mention|confess|know|think|be going|get going)|how are you|hope|good (?:morning|evening"
    r"|afternoon|luck)|you (?:must|should) be (?:joking|kidding|busy|tired|right|able|proud)|trust me|believe me)\b"
)
QUESTION = Cue(r"(?:what|why|how|when|where|who|which) (?:is|are|do|does|did|can|could|should|would|will)\b")
POLITE_REQUEST = Cue(
    r"(?:(?:can|could|would|will) (?:you|we)(?: be able to| mind| possibly)?"
    r"|(?:i would (?:\w+ )?(?:appreciate|prefer|like|love) it|it would be (?:great|best|good)) if you(?: could| would)?|i (?:want|need|would like) you to|i (?:am asking|ask) (?:that you|you to)"
    r"|please|pls|plz|kindly|try(?: to| and|(?= not))|just|also|do(?= (?:keep|use|make|check)))\b,? ?"
)
CONDITION = Cue(r"(?:if|when|whenever|unless|before|after|until|once|while|for|in|on|during|as long as|every time)\b")
STANDING = Cue(
    r"\b(?:from now on|going forward|from here on|at all times|in future|every time|each time|whenever|by default"
    r"|no matter what|at all costs|without exception|throughout)\b"
)

WISH = Cue(
    rf"(?:i|we) {ADVERB}(?:want|need|would (?:\w+ )?(?:like|love)|have to|must|should|am (?:looking|trying|hoping)"
    r"|are (?:looking|trying|hoping)|was hoping)\b",
    r"(?:your|the|our|my) (?:task|job|goal|mission|objective) is\b|let us\b",
)
DECISION = Cue(
    r"\b(?:i|we|team|they)(?: have| has)? (?:\w+ly |all )?(?:decided|chose|chosen|agreed|settled on|opted|picked|made up (?:my|our) minds?"
    r"|went with|ruled out)\b",
    r"^(?:let us|(?:i|we) will|(?:i am|we are)(?: going to)?) (?:not )?(?:go(?:ing)? (?:with|for)|use|stick(?:ing)?"
    r"|switch(?:ing)?|take|adopt|drop(?:ping)?|stay(?:ing)? (?:with|on))\b",
    r"^(?:go(?:ing)? with|decided|agreed (?:on|to)|the (?:\w+ )?(?:decision|plan|choice) is|it is settled)\b",
)
FACT = Cue(
    r"(?:my|our|the|his|her|their) (?:[\w'-]+ ){1,4}(?:is|are|lives?|runs?|uses?|has|expires?) (?!not\b)",
    r"(?:i|we) (?:use|run|live|work|am using|are using|am based|are on)\b",
)
SPECIFIC = Cue(r"\d|\w[_/@.]\w|(?<=\w )(?-i:[A-Z]\w)")
NEGATION = Cue(
    r"\b(?:not|never|no|nothing|nobody|none|against|ruled out)\b(?<!, not)(?<!, never)(?<!with no)"
    r"(?! (?:forget|matter|(?:more|less|fewer|later|earlier|longer) than))"
)
