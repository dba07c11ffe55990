"""The wordings of rules."""

from ctxhealth.text.atoms.patterns import Phrases

# fmt: off
PROHIBITION = Phrases(r"""
^<adverb>(?:do not|never(?! \w+[^e]ed\b| would)|not(?= to | \w+ (?:the|any|my)\b)|avoid|refrain|skip|omit|exclude)
    (?=.*\w)
^<adverb>(?:steer (?:\w+ )?clear|(?:stay|keep) (?:well )?(?:away|out|off|clear)|hands off|hold off|leave out)(?=.*\w)
^(?:stop|quit) \w+ing
^(?:under no circumstances?|on no account|at no (?:point|time)|in no case|let us (?:not|never|avoid))
^(?:it (?:is|would be) )?(?:probably )?(?:best|better|safer|wise) (?:not|never|to avoid|if you (?:do|did) not)
^(?:go easy on|lay off|cut out|ditch|spare me|enough with|resist|beware of)(?= \w)
^(?:anything|anywhere|anyone|any \w+) (?:but|except|other than)
^there (?:is to|must|should|will|can) be no
^you (?:will|do) (?:not|never) (?:ever|get to|under any)
""")
NO_SUCH = Phrases(r"^<adverb>(?:no(?! such| longer)|nothing|nobody|none of|zero)(?= .*\w)")
INSISTENCE = Phrases(r"""
^always(?! (?:the|an?|\w+[^s]s) )(?=.*\w)
^only(?! \w+[^e]ed\b| time\b)(?=.*\w)
^(?:make (?:sure|certain)|be (?:sure|careful|certain)|ensure|remember to|see to it|take care (?:to|not))(?=.*\w)
^(?:do not|never) (?:forget|fail to)(?=.*\w)
""")
OBLIGATION = Phrases(r"""
must|shall|should|ought(?: not)? to|(?:has|have|needs?|got) to|had better
may (?:not|never|only)|can (?:only|never)
(?:is|are) (?:(?:not|never|only) to|to (?:be|stay|remain))|you are to
<be> (?:obliged|obligated|required) to|you are (?:not )?(?:supposed|meant|expected)
(?:is|are) (?:(?:only|never) (?:allowed|permitted|for)|(?:allowed|permitted|available) only)
^only .{1,60} (?:may|can|(?:is|are) (?:allowed|permitted|accepted|acceptable|ok|fine)|gets? to|counts?)
^(?:you|we) (?:may|can|are (?:allowed|free) to) .{1,80}(?: but not|, not| only| as long as| provided)
""")
FORBIDDING_INABILITY = Phrases(r"""
^you can not(?! be serious| beat| go wrong| imagine| believe| see| miss| tell\b(?! any))
^we can not(?! find| see| get| figure| reproduce| seem| tell| log| access| connect| reach| wait| thank| remember
    | open| load| understand| believe| work out| decide)
can not (?:afford|exceed|cost|spend|eat|drink|tolerate|stand|risk|accept|have|slip|lose|pay (?:more|over))
can not go (?:over|above|beyond|past|below|under|out|live)
can not (?:do|make) (?:\w+days?|mornings|evenings|weekends|anything (?:before|after|over|with))
can not be (?:more|less|longer|later|earlier|over|under|above|changed|moved|touched|modified|shared|removed|deleted
    |edited|altered|exceeded)
can not \w+ (?:\w+ )?(?:before|after|on) <date>
^<we> will not (?:accept|pay|tolerate|allow|fly|eat|take|go|approve|spend|use)
""")
BANNED_STATE = Phrases(r"""
off[ -]limits|out of (?:bounds|scope|the question)|off the table|deal-?breaker|untouchable|set in stone
a (?:\w+ )?no(?:[ -](?:go|no)|$)|(?:is|are) out$|(?:not work|no good) for (?:me|us)$
(?:<be>|stays?|remains?) (?:forbidden|prohibited|banned|disallowed|barred|ruled out|unacceptable|confidential|sacred
    |hands-off|read-only|frozen (?:until|for)|allergic|(?:\w+ )?intolerant)
(?:is|are) not (?:allowed|permitted|acceptable|an option|ok|okay|welcome|up for|negotiable|yours to)
against (?:\w+ ){0,2}(?:policy|rules|law)
(?:leave|keep|stays?|remains?) .{0,60}\b(?:alone|untouched|unchanged|intact|as[ -]is|as (?:it is|they are)
    |(?:the way|where|how) (?:it is|they are)|the same|between us|put$|to yourself)
^(?:leave|keep) .{1,60} (?:out|off|away)
never leaves? (?:the|this|our|my)
^nothing (?:gets|is to be) (?:merged|deployed|shipped|published|deleted|booked|signed|bought|released|changed)
    (?!.* (?:when|after) i\b)
(?:have|has) an? <word>{1,2}(?:allergy|intolerance)
(?:fine|ok|okay|happy|good|open) (?:with|to) (?:anything|any \w+|everything) (?:but|except|other than)
^<we> <adverb>(?:do not|never) <adverb>(?:want|wish|eat|drink|allow)
    (?! to (?:bother|be a|sound|waste|miss|mess|seem|keep you|take up|get into|think|deal))
^<we> <adverb>would (?:\w+ )?(?:rather|prefer)(?: that)?(?: (?:you|we|it))?(?: did| do| to)? (?:not|no|avoid)
^<we> <adverb>(?:prefer (?:not|no|to avoid)|refuse to|forbid|want (?:no|nothing)|(?:want|need|would like) to avoid)
^<we> <adverb>(?:hate|dislike|do not (?:like|do))(?= (?!to\b|it\b|that|this|when|how|the way))
^<we> (?:am|are) not (?:a fan of|keen on|interested in|willing|comfortable|ok|okay|paying|spending)
^we (?:never|do not (?:use|do|ship|deploy|share|store|offer|accept|support|work))
    (?! \w+ed\b| got| had| saw| heard| knew| met| found| made)
^(?!it |that |this |i |we )<word>{1,3}(?:does|do) not (?:want|eat|drink)
^(?:the|my|our) <word>{1,2}(?:hates|dislikes|refuses to (?:eat|fly|use))
""")
REQUIRED_STATE = Phrases(r"""
<be> (?:mandatory|required|compulsory|a must|non-negotiable|essential|preferred|preferable|reserved for)
(?:needs?|requires?|goes through) <word>{0,3}(?:<approval>|to (?:approve|sign off))
(?:is|are) for <word>{1,2}only$
^it is (?:\w+ )?(?:important|essential|vital|critical|crucial|imperative) (?:that|to|not|you|we)
^(?:every|each|all|any) <word>{1,4}(?:needs?|requires?|go(?:es)? (?:to|in|through|via)|stays?|belongs?)
^(?!it |that |this )<word>{1,6}(?:go(?:es)?|comes?) (?:to|through|past|by) <word>{1,3}(?:first|only)$
^(?:the|my|our|all) <word>{1,3}(?:stays?|remains?) (?:private|internal|where|with (?:me|us)|between)
^(?:let me|i (?:want|need|would like) to) (?:see|review|approve|check|read|know|sign)\b.* (?:before|first$)
^<we> <adverb>(?:prefer|would (?:\w+ )?(?:rather|sooner|prefer)|insist|require|expect (?:you|every|all)|can only)
^<we> (?:(?:only|always) (?:want|use|eat|drink|accept|fly|buy|take|work|wear|pay)|(?:want|need) (?:only|every|each))
^<we> (?:am|are) (?:a )?(?:vegan|vegetarian|coeliac|celiac|diabetic|only (?:available|free|interested))
^<we> (?:want|need|would like) (?:it|them|everything|(?:the|my|your|all) \w+) (?:to (?:be|stay)|kept|in)
^(?:my|our) (?:\w+ )?preference is
""")
STATED_LIMIT = Phrases(r"""
^(?:(?!about )<word>){0,5}(?:budget|limit|cap|ceiling|maximum|max|minimum)(?: (?:for|on|per) <word>{0,2}\w+)?
    (?: is| of|:|'s| is capped at)? (?:only |strictly |just )?<amount>
^(?:at (?:most|least)|under|up to) <amount>
^the (?:most|least|latest|earliest|longest|highest|lowest) (?:i|we|you) (?:can|could|will|would|want|am|are)
(?:deadline(?: is|'s|:)|cut-?off is|is due(?: by| on)?|no (?:later|earlier) than) (?:on )?<date>
(?:no (?:more|less|fewer|longer) than|capped at|limited to) <amount>
can (?:be|cost|take|spend|go|have|pay|afford) (?:at most|up to|a maximum of) <amount>
at the (?:latest|earliest)
<we> (?:only )?have (?:only |got )?(?:an? )?\S+ (?:to spend|budget)
""")
TRAILING_LIMIT = Phrases(r"""
(?:max|maximum|minimum|tops|at (?:the )?most|or less|or fewer|is (?:my|our|the) (?:\w+ )?(?:limit|cap|max))
    (?:$|,| for| per| on)
""")
AMOUNT = Phrases("<amount>")

# What makes a request a rule: it says how to do everything, or restricts how to do this.
MANNER = Phrases(r"""
^(?:use(?! case)|keep(?! \w+ing\b)|stick|stay|prefer|limit|cap|restrict|follow|preserve|maintain|treat|respect|cite|be)
^(?:address me|call me|refer to|assume|prioriti[sz]e|default to|round|wait (?:for|until)|act as|favou?r|aim for|err on)
^make (?:it|them) (?:short|brief|formal)
^(?:answer|reply|respond|speak|talk|write|format|output|communicate|report|give|show|quote)
    (?: (?:to )?(?:me|everything|it|(?:the |your |all )?\w+s))? (?:in|as|using|with|like|\w+ly)
""")
RESTRICTION = Phrases(r"""
only|exclusively|unless|every|with no|instead of|rather than|(?<=, )(?:not|never)
without (?!it\b|that|this|any (?:issue|problem))\w+
before (?:\w+ing|you|any\w*|every|each)|(?:me|us) (?:first|before)
^(?:ask|check|confirm|run|get|clear|back|test|verify|consult) (?:.* )?first(?:$| if| when)
from now on|going forward|from here on|at all times|in future|each time|whenever|by default|no matter what
at all costs|throughout
""")
LIMIT = Phrases(r"""
(?:under|below|within|at most|at least|up to|(?:less|fewer|more|longer) than|(?:max|min)(?:imum)?(?: of)?) <amount>
(?:any|every)\w*(?: \w+)? (?:over|above) <amount>
(?:by|before|later than|earlier than) <date>
""")
NEGATION = Phrases(r"""
(?<!, )(?<!with )(?:not|never|no)(?! (?:forget|fail to|matter|(?:more|less|fewer|later|earlier|longer) than))
nothing|nobody|none|neither|avoid|avoided|decided against|ruled out
""")
# fmt: on
