"""The wordings that show what a clause is for. All are matched against lower case, with contractions spelt out."""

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


_ADVERB = r"(?:(?:\w+ly|just|also|still|ever|always|do) )?"
_AMOUNT = (
    r"(?:(?:about|around|the|a) )?(?:[$€£]|\d|(?:one|two|three|four|five|six|seven|eight|nine|ten|twelve|fifteen"
    r"|twenty|thirty|forty|fifty|sixty|hundred|thousand|an hour|half)\b)"
)
_DATE = (
    r"(?:(?:the|this|next) )?(?:\d|(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|tomorrow|tonight|noon|midnight|end of"
    r"|eod|january|february|march|april|may \d|june|july|august|september|october|november|december)\b)"
)
_APPROVAL = r"(?:ok|okay|approval|permission|sign-?off|consent|go-ahead|say-so|confirmation|review|green light)"

OPENER = Cue(
    r"(?:(?:oh|and|but|also|so|well|ok|okay|yes|yeah|sure|alright|hey|hi|hello|um|hmm|plus|then|now|just|actually"
    r"|anyway|however|again|lastly|finally|secondly|additionally|btw|fyi|p\.?s\.?|by the way|honestly|seriously"
    r"|obviously|of course|importantly|most importantly|above all|ideally(?=,)|whatever (?:you do|happens)"
    r"|(?:one|another) (?:(?:more|last|other|small|quick) )?(?:thing|note|request)|to be clear|for the record"
    r"|before i forget|while you(?:'re| are) at it|as (?:i said|a reminder)|heads[ -]up|so you know|that said"
    r"|(?:please )?(?:note|remember|(?:keep|bear) in mind|be aware)(?: that|(?=[,:]))|i (?:almost )?forgot(?=[,:])"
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
    r"(?:(?:can|could|would|will) (?:you|we)|i (?:want|need|would like) you to|i (?:am asking|ask) (?:that you|you to)"
    r"|please|pls|plz|kindly|try(?: to| and|(?= not))|just|also|do(?= (?:keep|use|make|check)))\b,? ?"
)
CONDITION = Cue(r"(?:if|when|whenever|unless|before|after|until|once|while|for|in|on|during|as long as|every time)\b")
STANDING = Cue(
    r"\b(?:from now on|going forward|from here on|at all times|in future|every time|each time|whenever|by default"
    r"|no matter what|at all costs|without exception|throughout)\b"
)

PROHIBITION = Cue(
    rf"{_ADVERB}(?:do not|never(?! \w+[^e]ed\b)|not(?= to | \w+ (?:the|any|my)\b)|avoid|refrain|steer clear"
    r"|(?:stay|keep) (?:away|out|off|clear)|hands off|hold off|(?:stop|quit) \w+ing|skip|leave out|omit|exclude"
    r"|under no circumstances|on no account|at no (?:point|time)|in no case|let us (?:not|never|avoid)|best not"
    r"|better not)\b(?=.*\w)"
)
NO_SUCH = Cue(rf"{_ADVERB}(?:no|nothing|nobody|none of|zero)\b(?=.*\w)")
DESCRIBES = Cue(
    r"\b(?:is|are|was|were|has|have|had|did|seems?|happens?|works?|shows?|appears?|found|came|went|knows?|yet|so far"
    r"|here|there|told|said|matches|exists?|helps?|comes?|loads?|like|beats|returns|left|available|either)\b",
    r"\b(?!allowed|permitted|\w*eed)\w{3,}ed(?:$| (?:in|on|at|by|for|to|from|up|me|the|my|it|when|after|since)\b)",
)
OBLIGATION = Cue(
    r"\b(?:must|shall|should|ought(?: not)? to|(?:has|have|needs?|got) to|may (?:not|never|only)|can (?:only|never)"
    r"|(?:is|are) (?:not|never|only) to|(?:is|are) to be|you are to|had better)\b"
)
SURMISE = Cue(
    r"\b(?:must|should|shall|may)(?: not)? (?:have (?:\w+ed|been|\w+en|left|got|lost|made|put|done|gone|sent|known)"
    r"|be (?:able|fine|ok|okay|enough|all|it|good|easy|wrong|a (?:bug|mistake|way|typo)|some|why|there|nice|aware)"
    r"|(?:already|probably|now)|do (?:it|the trick)|(?:work|help|suffice|matter|know|fix it|take long)$)\b",
    r"^(?:that|this|there) (?:should|must|may)\b(?! (?:never|always|only|stay|remain|be no|not be \w+ed))",
    r"\b(?:do|does|did|will|would|should) not (?:have|need) to\b|\bno longer\b|\bneed not\b",
    r"\b(?:but|yet) (?:it|instead|currently|now|returns?|gets?|i get)\b|\bi (?:think|guess|believe|thought|suppose)\b",
    r"\b(?:what|whether|how|which|where|why|if|when) (?:\w+ ){1,2}(?:should|must|(?:have|has|needs?) to)\b",
)
SPEAKER = Cue(r"(?:i|we) ")
INABILITY = Cue(r"\b(?:can not|will not)\b")
FORBIDDING_INABILITY = Cue(
    r"^you can not (?!be serious|imagine|believe|see|miss|tell\b(?! any))",
    r"\bcan not (?:afford|exceed|go (?:over|above|beyond|past|below|under|out|live)|cost|spend|eat|drink|tolerate|stand"
    r"|risk|accept|have|pay (?:more|over)"
    r"|(?:do|make) (?:\w+days?|mornings|evenings|weekends|anything)|slip|lose"
    r"|be (?:more|less|longer|later|earlier|over|under|above|changed|moved|touched|modified|shared|removed|deleted"
    r"|edited|altered|used|added|combined|exceeded))\b",
    r"^we can not (?!find|see|get|figure|reproduce|seem|tell|log|access|connect|reach|wait|thank|remember|open|load)",
    r"^(?:i|we) will not (?:accept|pay|tolerate|allow|fly|eat|take|go|approve|spend|use)\b",
    rf"\bcan not \w+ (?:\w+ )?(?:before|after|on) {_DATE}",
)
BANNED_STATE = Cue(
    r"\b(?:off[ -]limits|out of (?:bounds|scope|the question)|off the table|a no-(?:go|no)|deal-?breaker|untouchable)",
    r"\b(?:is|are|stays?|remains?) (?:\w+ly )?(?:forbidden|prohibited|banned|unacceptable|frozen|confidential"
    r"|read-only|not (?:allowed|permitted|acceptable|an option|ok|okay|up for|negotiable|yours to))\b",
    r"\b(?:leave|keep|stays?|remains?)\b.{0,60}\b(?:alone|untouched|unchanged|intact|as[ -]is|as (?:it is|they are)"
    r"|the way (?:it is|they are)|the same|between us|put$)",
    r"^(?:leave|keep) .{1,60}\b(?:out|off|away)\b",
    r"\b(?:am|is|are) (?:\w+ )?(?:allergic|intolerant)\b|\b(?:have|has) an? (?:\w+ ){1,2}(?:allergy|intolerance)",
    rf"^(?:i|we) {_ADVERB}(?:(?:do not|never) {_ADVERB}(?:want|wish|eat|drink|allow)(?! to (?:bother|be a|sound|waste))"
    r"|would (?:\w+ )?(?:rather|prefer)(?: that)?(?: (?:you|we|it))?(?: did| do| to)? (?:not|no|avoid)|prefer (?:not|no)"
    r"|refuse to|forbid|want (?:no|nothing|to avoid)|would like to avoid|am not (?:willing|comfortable|ok))\b",
    r"^we (?:never|do not (?:use|do|ship|deploy|share|store|offer|accept|support|work))\b(?! \w+ed\b| got| had| saw)",
)
REQUIRED_STATE = Cue(
    r"\b(?:is|are) (?:\w+ly )?(?:mandatory|required|compulsory|a must|non-negotiable|essential)\b",
    rf"\b(?:needs?|requires?|goes through) (?:[\w']+ ){{0,3}}{_APPROVAL}\b",
    r"\bit is (?:\w+ )?(?:important|essential|vital|critical|crucial|imperative) (?:that|to|not|you|we)\b",
    rf"^(?:i|we) {_ADVERB}(?:prefer|would (?:\w+ )?(?:rather|prefer)|insist|require|only (?:want|use|eat|accept|fly)"
    r"|(?:want|need) (?:only|every|all|each)|expect (?:you|every|all)|always (?:want|use)|can only"
    r"|am (?:a )?(?:vegan|vegetarian|coeliac|celiac|diabetic)|am only (?:available|free|interested))\b",
    r"^(?:i|we) (?:want|need|would like) (?:it|them|everything|(?:the|my|your) \w+) (?:to (?:be|stay)|kept|in)\b",
    r"^(?:my|our) (?:\w+ )?preference is\b",
)
INSISTENCE = Cue(
    r"(?:always|only(?! \w+ed\b)|make (?:sure|certain)|be (?:sure|careful|certain)|ensure|remember to|see to it"
    r"|take care (?:to|not)|do not forget|never forget)\b(?=.*\w)"
)
MANNER = Cue(
    r"(?:use|keep|stick|stay|prefer|limit|cap|restrict|follow|preserve|maintain|treat|respect|cite|be|address me"
    r"|call me|refer to|assume|prioriti[sz]e|default to|round|wait (?:for|until)|pretend|act as)\b",
    r"(?:answer|reply|respond|speak|talk|write|format|output|communicate|report|give|show|quote)"
    r"(?: (?:to )?(?:me|everything|it|(?:the |your |all )?\w+s))? (?:in|as|using|with|like|\w+ly)\b",
)
RESTRICTION = Cue(
    r"\b(?:only|without \w+|before \w+ing|before (?:you|any|every|each)|instead of|rather than|exclusively"
    r"|unless|every|with no)\b|, (?:not|never) |\bfirst$|\b(?:me|us) (?:first|before)\b"
)
LIMIT = Cue(
    rf"\b(?:under|below|within|at most|at least|up to|(?:less|fewer|more|longer) than|max(?:imum)?(?: of)?"
    rf"|min(?:imum)?(?: of)?) {_AMOUNT}",
    rf"\b(?:by|before|later than|earlier than) {_DATE}",
)
STATED_LIMIT = Cue(
    rf"\b(?:budget|limit|cap|ceiling|maximum|max|minimum)(?: (?:for|on|per) (?:\w+ ){{0,2}}\w+)?"
    rf"(?: is| of|:| is capped at)? (?:only |strictly |just )?{_AMOUNT}",
    rf"\b(?:deadline is|is due(?: by| on)?|no (?:later|earlier) than) (?:on )?{_DATE}",
    rf"\b(?:no (?:more|less|fewer|longer) than|capped at|limited to|^at (?:most|least)) {_AMOUNT}",
    r"\d[\w ]{0,20},? (?:max|maximum|tops|at (?:the )?most|or less|or fewer|is (?:my|our|the) (?:\w+ )?limit)\b",
    r"\bat the (?:latest|earliest)\b|\b(?:i|we) (?:only )?have (?:only )?(?:an? )?\S+ (?:to spend|budget)\b",
)
PAST = Cue(r"\b(?:was|were|had|did|took|used to|yesterday|ago|last (?:week|month|year|night|time))\b")
WISH = Cue(
    rf"(?:i|we) {_ADVERB}(?:want|need|would (?:\w+ )?(?:like|love)|have to|must|should|am (?:looking|trying|hoping)"
    r"|are (?:looking|trying|hoping)|was hoping)\b",
    r"(?:your|the|our|my) (?:task|job|goal|mission|objective) is\b|let us\b",
)
DECISION = Cue(
    r"\b(?:i|we|team|they)(?: have| has)? (?:\w+ly |all )?(?:decided|chose|chosen|agreed|settled on|opted|picked"
    r"|went with|ruled out)\b",
    r"^(?:let us|(?:i|we) will|(?:i am|we are)(?: going to)?) (?:not )?(?:go(?:ing)? (?:with|for)|use|stick(?:ing)?"
    r"|switch(?:ing)?|take|keep|adopt|drop(?:ping)?|stay(?:ing)? (?:with|on))\b",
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
