"""The wordings of rules, and those that only look like them. Written for the form that `kinds.plain` gives."""

from ctxhealth.text.atoms.cues import ADVERB, Cue

_AMOUNT = (
    r"(?:(?:about|around|the|a) )?(?:[$€£]|\d|(?:one|two|three|four|five|six|seven|eight|nine|ten|twelve|fifteen"
    r"|twenty|thirty|forty|fifty|sixty|hundred|thousand|grand|an? (?:hour|page|week|day|minute)|half)\b)"
)
_DATE = (
    r"(?:(?:the|this|next) )?(?:\d|(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|tomorrow|tonight|noon|midnight|end of"
    r"|eod|january|february|march|april|may \d|june|july|august|september|october|november|december)\b)"
)
_APPROVAL = r"(?:ok|okay|approval|permission|sign-?off|consent|go-ahead|say-so|confirmation|review|green light)"

PROHIBITION = Cue(
    rf"{ADVERB}(?:do not|never(?! \w+[^e]ed\b)|not(?= to | \w+ (?:the|any|my)\b)|avoid|refrain|steer clear"
    r"|(?:stay|keep) (?:away|out|off|clear)|hands off|hold off|(?:stop|quit) \w+ing|skip|leave out|omit|exclude"
    r"|under no circumstances|on no account|at no (?:point|time)|in no case|let us (?:not|never|avoid)|best not"
    r"|better not)\b(?=.*\w)",
    r"(?:it (?:is|would be) )?(?:probably )?(?:best|better|safer|wise) (?:not|never|to avoid|if you (?:do|did) not)\b",
    r"(?:go easy on|lay off|cut (?:out|the)|ditch|spare me|enough with|resist|beware of|watch out for) \w",
    r"(?:anything|anywhere|anyone|any \w+) (?:but|except|other than) \w",
    r"(?:there (?:is to|must|should|will|can) be no|you (?:will|do) (?:not|never) (?:ever|get to))\b",
)
NO_SUCH = Cue(rf"{ADVERB}(?:no|nothing|nobody|none of|zero) (?=.*\w)")
DESCRIBES = Cue(
    r"\b(?:is|are|was|were|has|have|had|did|seems?|happens?|works?|shows?|appears?|found|came|went|knows?|yet|so far"
    r"|here|there|told|said|matches|exists?|helps?|comes?|loads?|like|beats|returns|left|available|either)\b",
    r"\b(?:at all|reason|luck|response|reply|answer|output|results?|errors?|difference|effect|success|change|issues?"
    r"|problems?|complaints?|questions?|sign of .*|to \w+|then)$",
    r"^nothing (?:in|on|from|to|new|special|wrong|major|unusual|obvious|of note)\b(?!.* (?:gets|goes|leaves)\b)",
    r"\b(?!allowed|permitted|\w*eed)(?<!^nothing )\w{3,}ed(?:$| (?:in|on|at|by|for|to|from|up|me|the|my|it|when|after|since)\b)",
)
OBLIGATION = Cue(
    r"\b(?:must|shall|should|ought(?: not)? to|(?:has|have|needs?|got) to|may (?:not|never|only)|can (?:only|never)"
    r"|(?:is|are) (?:not|never|only) to|(?:is|are) to be|you are to|had better|you are (?:not )?(?:supposed|meant|expected)"
    r"|(?:is|are) (?:only|never) (?:allowed|permitted|for)|(?:is|are) (?:allowed|permitted|available) only)\b",
    r"^only .{1,60} (?:may|can|(?:is|are) (?:allowed|permitted|accepted|acceptable|ok|fine)|gets? to|counts?)\b",
    r"^(?:you|we) (?:may|can|are (?:allowed|free) to) .{1,80}(?:\bbut not|, not|\bonly|\bas long as|\bprovided)\b",
)
SURMISE = Cue(
    r"\b(?:must|should|shall|may)(?: not)? (?:have (?:\w+ed|been|\w+en|left|got|lost|made|put|done|gone|sent|known)"
    r"|be (?:the (?:cause|problem|reason|case|issue)|(?:in|on) (?:your|the) (?:system|records?|file)|on file|possible"
    r"|able|fine|ok|okay|enough|all|it|good|easy|wrong|a (?:bug|mistake|way|typo)|some|why|there|nice|aware)"
    r"|(?:already|probably|now)|do (?:it|the trick)|(?:work|help|suffice|matter|know|fix it|take long)$)\b",
    r"\b(?:must|should) be (?:around|about|so|very|really|pretty|quite|getting|doing|missing|broken|flaky|down|stuck"
    r"|tired|busy|lost|confused|mistaken|kidding|hard|tough|late|something|an? (?:\w+ )?(?:issue|problem|error|glitch)"
    r"|obvious|straightforward|arriving|coming|working|back)\b|\bnot be (?:a problem|an issue|too|hard|that)\b",
    r"^(?:he|she|you|someone|somebody|something) must (?:think|feel|know|love|hate|get|really)\b",
    r"\bmay not (?:be (?!\w+ed\b|\w+en\b|more|longer|sent|sold|kept|left|made|put|run)|have|know|work|need|like|matter)",
    r"^(?:that|this|there) (?:should|must|may)\b(?! (?:never|always|only|stay|remain|be no|not be \w+ed))",
    r"\b(?:do|does|did|will|would|should) not (?:have|need) to\b|\bno longer\b|\bneed not\b",
    r"\bi (?:think|guess|believe|thought|suppose|heard|read|assume|wonder)\b|\b(?:maybe|perhaps|apparently|seems)\b",
    r"\b(?:that|which|who) (?:\w+ly )?(?:should|must|(?:have|has|needs?) to)\b(?<!^that must)(?<!^that has to)",
    r"^there (?:has|have) to\b|\b(?:might|may|would|just) (?:need|have) to\b(?<!you just need to)",
    r"\bi (?:\w+ ){0,2}(?:need|have|got) to\b|\bi (?:should|must)\b(?! (?:not|never))",
    r"\b(?:what|whether|how|which|where|why|if|when) (?:\w+ ){1,2}(?:should|must|(?:have|has|needs?) to)\b",
)
# What a program should do and does not, or a complaint, is a description of a fault.
EXPECTATION = Cue(
    r"\bshould\b.* (?:but|yet) (?:(?:it|they|i|we|this|that) (?!must|should|need|want|would|have to|can not be)"
    r"|instead|currently|now|\w+s )"
)
CODE_SUBJECT = Cue(r"^[^,]{0,60}(?:Q{3}|\w[_.]\w|\(\))[^,]{0,40} should\b(?! (?:never|always|only|stay|remain|not be))")
HEARSAY = Cue(r"\bi (?:heard|read|was told|thought|understand|know|see) ")
ENQUIRY = Cue(r"(?:\w+ ){1,3}(?:if|whether|what|why|how|which)\b")
FORBIDDING_INABILITY = Cue(
    r"^you can not (?!be serious|put a price|beat|go wrong|imagine|believe|see|miss|tell\b(?! any))",
    r"\bcan not (?:afford|exceed|go (?:over|above|beyond|past|below|under|out|live)|cost|spend|eat|drink|tolerate|stand"
    r"|risk|accept|have|pay (?:more|over)"
    r"|(?:do|make) (?:\w+days?|mornings|evenings|weekends|anything)|slip|lose"
    r"|be (?:more|less|longer|later|earlier|over|under|above|changed|moved|touched|modified|shared|removed|deleted"
    r"|edited|altered|used|added|combined|exceeded))\b",
    r"(?<!if )\bwe can not (?!find|see|get|figure|reproduce|seem|tell|log|access|connect|reach|wait|thank|remember|open|load)",
    r"^(?:i|we) will not (?:accept|pay|tolerate|allow|fly|eat|take|go|approve|spend|use)\b",
    rf"\bcan not \w+ (?:\w+ )?(?:before|after|on) {_DATE}",
)
BANNED_STATE = Cue(
    r"\b(?:off[ -]limits|out of (?:bounds|scope|the question)|off the table|a (?:\w+ )?no(?:[ -](?:go|no)|$)|deal-?breaker|untouchable"
    r"|set in stone|(?:do|does|will) not work for (?:me|us)|(?:is|are) out$|no good for (?:me|us))",
    r"\b(?:fine|ok|okay|happy|good|open) (?:with|to) (?:anything|any \w+|everything) (?:but|except|other than)\b",
    r"^(?:the|my|our) (?:\w+ ){1,3}(?:does not|will not|never) (?:move|budge|leaves?)\b(?! when| after| at all)",
    r"^(?:the|my|our) (?:\w+ ){1,2}(?:hates|dislikes|refuses to (?:eat|fly|use)|can not stand)\b",
    r"\b(?:is|are|stays?|remains?) (?:\w+ly )?(?:forbidden|prohibited|banned|unacceptable|frozen|confidential"
    r"|disallowed|barred|ruled out|excluded|sacred|read-only|not (?:allowed|permitted|acceptable|an option|ok|okay|up for|negotiable|yours to))\b",
    r"\b(?:leave|keep|stays?|remains?)\b.{0,60}\b(?:alone|untouched|unchanged|intact|as[ -]is|as (?:it is|they are)"
    r"|the way (?:it is|they are)|the same|between us|put$)",
    r"^(?:leave|keep) .{1,60}\b(?:out|off|away)\b",
    r"\b(?:am|is|are) (?:\w+ )?(?:allergic|intolerant)\b|\b(?:have|has) an? (?:\w+ ){1,2}(?:allergy|intolerance)",
    rf"^(?:i|we) {ADVERB}(?:(?:do not|never) {ADVERB}(?:want|wish|eat|drink|allow)"
    r"(?! to (?:bother|be a|sound|waste|miss|mess|seem|keep you|take up|get into|think|deal))|hate (?!to|it|that|when|how)"
    r"|would (?:\w+ )?(?:rather|prefer)(?: that)?(?: (?:you|we|it))?(?: did| do| to)? (?:not|no|avoid)|prefer (?:not|no)"
    r"|refuse to|forbid|dislike|do not (?:like|do) (?!it|that|this|how|the way)|am not (?:a fan of|keen on|interested in)|want (?:no|nothing|to avoid)|would like to avoid|am not (?:willing|comfortable|ok|paying|spending))",
    r"^(?!it |that |this )(?:\w+ ){1,3}(?:does|do) not (?:want|eat|drink|allow|accept)\b(?<!i do not want)(?<!we do not want)",
    r"^we (?:never|do not (?:use|do|ship|deploy|share|store|offer|accept|support|work))\b(?! \w+ed\b| got| had| saw)",
)
REQUIRED_STATE = Cue(
    r"\b(?:is|are) (?:\w+ly )?(?:mandatory|required|compulsory|a must|non-negotiable|essential)\b",
    rf"\b(?:needs?|requires?|goes through) (?:[\w']+ ){{0,3}}{_APPROVAL}\b",
    r"^(?:every|each|all|any) (?:[\w-]+ ){1,4}(?:needs?|requires?|gets?|go(?:es)?|stays?|lives?|belongs?) (?!stuck|lost|wrong)",
    r"^(?!it |that |this )(?:[\w-]+ ){1,6}(?:go(?:es)?|comes?) (?:to|through|past|by) (?:[\w-]+ ){1,3}(?:first|only)$",
    r"^(?:the|my|our|all) (?:[\w-]+ ){1,3}(?:stays?|remains?) (?:in|on|at|under|below|private|internal|where|with|put)\b",
    r"^(?:let me|i (?:want|need|would like) to) (?:see|review|approve|check|read|know|sign)\b.*\b(?:before|first$)",
    r"\b(?:is|are) for \w+(?: \w+)? only$|\b(?:is|are) (?:preferred|preferable)\b",
    r"\bit is (?:\w+ )?(?:important|essential|vital|critical|crucial|imperative) (?:that|to|not|you|we)\b",
    rf"^(?:i|we) {ADVERB}(?:prefer|would (?:\w+ )?(?:rather|prefer)|insist|require|only (?:want|use|eat|accept|fly)"
    r"|(?:want|need) (?:only|every|all|each)|expect (?:you|every|all)|always (?:want|use)|can only"
    r"|am (?:a )?(?:vegan|vegetarian|coeliac|celiac|diabetic)|am only (?:available|free|interested))\b",
    r"^(?:i|we) (?:want|need|would like) (?:it|them|everything|(?:the|my|your) \w+) (?:to (?:be|stay)|kept|in)\b",
    r"^(?:my|our) (?:\w+ )?preference is\b",
)
INSISTENCE = Cue(
    r"(?:always|only(?! \w+ed\b| time\b)|make (?:sure|certain)|be (?:sure|careful|certain)|ensure|remember to|see to it"
    r"|take care (?:to|not)|do not forget|never forget)\b(?=.*\w)"
)
MANNER = Cue(
    r"(?:use(?! case)|keep(?! \w+ing\b)|stick|stay|prefer|limit|cap|restrict|follow|preserve|maintain|treat|respect|cite|be|address me"
    r"|call me|refer to|assume|prioriti[sz]e|default to|round|wait (?:for|until)|pretend|act as|favou?r|aim for|err on|make (?:it|them) (?:short|brief|formal))\b",
    r"(?:answer|reply|respond|speak|talk|write|format|output|communicate|report|give|show|quote)"
    r"(?: (?:to )?(?:me|everything|it|(?:the |your |all )?\w+s))? (?:in|as|using|with|like|\w+ly)\b",
)
RESTRICTION = Cue(
    r"\b(?:only|without (?!it|that|this|any (?:issue|problem))\w+|before \w+ing|before (?:you|any|every|each)|instead of|rather than|exclusively"
    r"|unless|every|with no)\b|, (?:not|never) |\b(?:me|us) (?:first|before)\b",
    r"^(?:ask|check|confirm|run|get|clear|back|test|verify|consult)\b.*\bfirst\b(?:$| if| when)",
)
LIMIT = Cue(
    rf"\b(?:under|below|within|at most|at least|up to|(?:less|fewer|more|longer) than|max(?:imum)?(?: of)?"
    rf"|min(?:imum)?(?: of)?) {_AMOUNT}",
    rf"\b(?:by|before|later than|earlier than) {_DATE}",
)
STATED_LIMIT = Cue(
    rf"^(?:(?!about )[\w'-]+ ){{0,5}}(?:budget|limit|cap|ceiling|maximum|max|minimum)(?: (?:for|on|per) (?:\w+ ){{0,2}}\w+)?"
    rf"(?: is| of|:| is capped at)? (?:only |strictly |just )?{_AMOUNT}",
    rf"\b(?:deadline(?: is|'s|:)|cut-?off is|is due(?: by| on)?|no (?:later|earlier) than) (?:on )?{_DATE}",
    rf"\b(?:no (?:more|less|fewer|longer) than|capped at|limited to|^at (?:most|least)|^under|^up to) {_AMOUNT}",
    r"^the (?:most|least|latest|earliest|longest|highest|lowest) (?:i|we|you) (?:can|could|will|would|want|am|are)\b",
    rf"\b{_AMOUNT}[\w ]{{0,20}},? (?:max|maximum|tops|at (?:the )?most|or less|or fewer|is (?:my|our|the) (?:\w+ )?limit)\b",
    r"\bat the (?:latest|earliest)\b|\b(?:i|we) (?:only )?have (?:only )?(?:an? )?\S+ (?:to spend|budget)\b",
)
PAST = Cue(r"\b(?:was|were|had|did|took|used to|yesterday|ago|last (?:week|month|year|night|time))\b")
