"""Wordings that look like rules and are not."""

from ctxhealth.text.atoms.patterns import Cue, Phrases

NOT_PROSE = Cue(
    r"(?:[$>{<|@]|//|/\*|\[?\d{4}-\d\d-\d\d[ t]\d|\[?\d\d:\d\d:\d\d|file \"|traceback|def |assert |raise )",
    r"\[?(?:error|warn|info|debug|fatal|trace|err)\b[\]:](?! handling)|(?-i:ERROR|WARN|INFO|DEBUG|FATAL|E  |SELECT )",
    r"[\w.]*(?:error|exception|\wwarning):|[\w./-]++:\d++:|[\w.\[\]]++ ?[+-]?= ?\S|\"[\w -]++\": ",
    r".*(?:[{}]|\);)$",
)
QUOTATION = Cue(r"\"[^\"]{0,300}\"|\u201c[^\u201d]{0,300}\u201d|`[^`]{0,300}`|'(?<!\w')(?:[^']|'(?=\w)){0,200}+'")
# A quotation has been replaced by a run of Qs by the time that this is used.
ABOUT_CODE = Cue(
    r"[^,]{0,60}?(?:Q{3}|\w[_.]\w|\(\))[^,]{0,40} should\b(?! (?:never|always|only|stay|remain|not be))",
    r".* should be (?:extended|supported|implemented|fixed|deprecated)\b",
)

# fmt: off
SMALL_TALK = Phrases(r"""
^no (?:problem|worries|rush|hurry|idea|thanks?|need|luck|clue|pressure|wonder|kidding|way|doubt|biggie|offen[cs]e
    |big deal|matter|further|other questions|more questions|that|i|it|this|not)
^do not (?:worry|mention it$|get me wrong|hesitate|know|think|care|mind|see|understand|remember|sweat|feel|bother$
    |have(?! (?:it|them|him|her) \w)|be (?:afraid|sorry|shy|silly)|ask(?: me)?(?: why| how|$))
^(?:never ?mind|never (?:been|seen|heard|had|thought|knew|got|again$)|nothing (?:else|more|much)$|only (?:jok|kidd)ing)
^(?:thanks?|cheers|take (?:care$|your time)|have an? (?:\w+ )?(?:good|great|nice|wonderful|lovely)|how are you|hope)
^(?:keep (?:up|it up|going|me posted|the change)|be (?:right )?back|see you|talk (?:soon|later)|stay (?:safe|tuned))
^(?:go (?:ahead|on|for it)$|let us see|hold on|hang on|bear with|excuse me|forgive|pardon|feel free|trust me|believe me)
^(?:guess|always (?:a pleasure|happy|glad|good|nice|great)|good (?:morning|evening|afternoon|luck))
^let me(?!.* (?:before you|first$|know before))
^<we> (?:must|should|have to|need to|had better) (?:say|admit|go$|run$|mention|confess|think|be going|get going)
^you (?:must|should) be (?:joking|kidding|busy|tired|right|able|proud)
""")
REPORTED = Phrases(r"""
(?:error|message|warning|log|page|screen|sign|label|it|docs?|website|site|app|popup|compiler|linter)
    (?: just| always| only)? (?:says|said|reads|complains|tells me|told me|keeps (?:saying|telling))
^i (?:heard|read|was told|thought|understand|know|see)(?= )
^keep (?:getting|seeing|hitting|having|running into)
""")
# After "no" or "only", these show an account of how things are: "no tests were found".
DESCRIPTION = Phrases(r"""
is|are|was|were|has|have|had|did|seems?|happens?|works?|shows?|appears?|found|came|went|knows?|told|said|matches
exists?|helps?|comes?|loads?|like|beats|returns|left|available|yet|so far|here|there|either
(?:at all|reason|luck|response|reply|answer|output|results?|errors?|difference|effect|success|change|issues?
    |problems?|complaints?|questions?|sign of .*|to \w+|then)$
^nothing (?:in|on|from|to|new|special|wrong|major|unusual|obvious|of note)(?!.* (?:gets|goes|leaves)\b)
^nothing (?:changed|happened|worked|helped)
(?<! nothing )(?!allowed|permitted|\w*eed)\w{3,}ed(?:$| (?:in|on|at|by|for|to|from|up|me|the|my|it|when|after|since))
""")
# A modal verb that guesses, regrets or wonders rather than obliges.
SURMISE = Phrases(r"""
<modal> have (?:\w+ed|been|\w+en|left|got|lost|made|put|done|gone|sent|known)
<modal> be (?:able|fine|ok|okay|enough|all|it|good|easy|wrong|some|why|there|nice|aware|possible|on file)
<modal> be (?:the (?:cause|problem|reason|case|issue)|(?:in|on) (?:your|the) (?:system|records?|file))
<modal> be (?:around|about|so|very|really|pretty|quite|getting|doing|missing|broken|flaky|down|stuck|tired|busy|lost
    |confused|mistaken|delayed|hard|tough|late|something|obvious|straightforward|arriving|coming|working|back|too|that)
<modal> be an? (?:\w+ )?(?:issue|problem|error|glitch|bug|mistake|way|typo)
<modal> (?:already|probably|now|do (?:it|the trick)|(?:work|help|suffice|matter|know|fix it|take long)$)
may not (?:be(?! \w+e[dn]\b| more| longer| sent| sold| kept| left| made| put| run)|have|know|work|need|like|matter)
^(?:he|she|you|someone|somebody|something) must (?:think|feel|know|love|hate|get|really)
^(?:he|she|they|my (?:\w+ )?(?:sister|brother|wife|husband|partner|son|daughter|friend|mom|mum|dad|mother|father
    |boss|colleague)) (?:has|have|needs?) to
^(?:that|this|there) (?:should|must|may)(?! (?:never|always|only|stay|remain|be no|not be \w+ed))
^there (?:has|have) to
not (?:have|need) to|no longer(?! than)|need not|used to|somewhere$|by now|(?:old|previous) \w+ said
i (?:think|guess|believe|thought|suppose|heard|read|assume|wonder)|maybe|perhaps|apparently|seems
^(?:it appears|i would expect|normally|i .{1,80} and (?:need|have) to)|should (?:fix|solve|resolve) (?:it|this|that|the)
(?<!^ )(?:that|which|who) (?:(?:\w+ly )?(?:should|must)|<word>{0,2}(?:have|has|needs?) to)
(?:might|may|would) (?:need|have) to|i <word>{0,2}(?:need|have|got) to|i (?:should|must)(?! not| never)
(?:what|whether|how|which|where|why|if|when) <word>{1,2}(?:should|must|(?:have|has|needs?) to)
""")
# What a program should do and does not.
DISAPPOINTMENT = Phrases(r"""
should .{0,200} (?:but|yet) (?:(?:it|they|i|we|this|that)(?! must| should| need| want| would| have to| can not be)
    |instead|currently|now|\w+s)
""")
SYMPTOM = Phrases(r"""
^(?:the|it|this|my) (?!.*(?:must|should|has to|have to|needs? to)).* (?:(?:when|whenever|after|whatever) i
    |for some reason|all of a sudden|since (?:the|yesterday))
""")
ENQUIRY = Phrases(r"^(?!ask|stop|warn)<word>{1,3}(?:if|whether|what|why|how|which)")
PAST = Phrases("was|were|had|did|took|used to|yesterday|ago|last (?:week|month|year|night|time)")
# These open a single step of a task, or are mere courtesy, and so set no standing condition.
PASSING_CONDITION = Phrases(r"""
^if (?:possible|you (?:can|could|would like)|so|not|that|it is)
^(?:after|once|for|in|on|while)
""")
# fmt: on
