"""Closed word classes and common verbs of English."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


DETERMINERS = _words("the a an my our your his her their its this that these those any all every each some")
PRONOUNS = _words("i we you he she they it")
OBJECT_PRONOUNS = _words("me us him her them it anything anyone anybody everything everyone something")
MODALS = _words("must should shall may might can could will would ought")
AUXILIARIES = MODALS | _words("am is are was were be been being do does did has have had")
PREPOSITIONS = _words(
    """of to in on at by for from with into onto about as via per over under above below before after until till
    without within during between through across against around near toward towards upon inside outside off out up"""
)
CONJUNCTIONS = _words(
    "and or but nor so if when whenever unless because since while although though than then whether once whereas"
)
FUNCTION_WORDS = (
    DETERMINERS
    | PRONOUNS
    | OBJECT_PRONOUNS
    | AUXILIARIES
    | PREPOSITIONS
    | CONJUNCTIONS
    | _words(
        """not no never nothing none nobody neither either both there here what which who whom whose where why how
        myself yourself itself themselves ourselves mine yours ours one ones such very too also just only even ever
        still yet again already really quite please kindly thanks thank oh ok okay yes yeah well now always else other
        more most less much many own same let etc e.g i.e cannot however therefore whatever whatsoever anywhere
        actually absolutely definitely strictly explicitly specifically simply basically certainly hi hello hey"""
    )
)

VERBS = _words(
    """accept access add address adjust advise aim allow alter analyse analyze answer apologise apologize append apply
    approve archive arrange ask assign assume attach attempt audit avoid back bake be begin bill block book bother
    break bring browse build bump buy bypass cache calculate call cancel cc change charge chase check choose cite claim
    clean clear click clone close collect combine come comment commit compare compile complete compute configure
    confirm connect consider consult contact continue convert cook copy correct count cover create cut debug decide
    decline define delete deliver deny deploy describe design determine diagnose disable discard disclose discuss
    display do document double-check downgrade download draft draw drive drop eat edit email enable encrypt end ensure
    enter erase escalate estimate evaluate exceed exchange exclude execute expand explain explore export expose extend
    extract fabricate fetch figure file fill filter find finish fix flag fly focus follow force force-push format
    forward generate get give go grant greet guess handle hard-code hardcode have help hide highlight hire hold
    identify ignore implement import improve include increase inform insert inspect install introduce invent
    investigate invite issue join keep kill label launch leak leave let lie limit link list load lock log look loop
    lower maintain make mark measure mention merge message migrate mock modify monitor move name notify obtain offer
    omit open optimise optimize order organise organize overwrite paint parse paste patch pay phone pick pin ping place
    plan play point post prefer prepare present preserve print prioritise prioritize proceed process produce promise
    proofread propose provide publish pull purchase push put query quote raise reach read rebase rebook reboot rebuild
    recommend record redact reduce refactor refer reformat refund refuse reject release rely remind remove rename renew
    reorder repeat replace reply report request reschedule research reserve reset resolve respect respond restart
    restore retry return reuse reveal revert review revise rewrite roll rotate round run save say scan schedule scrape
    search select sell send serve set share ship shorten show shut sign simplify skip solve sort speak speculate spend
    split squash start state stay stick stop store submit suggest summarise summarize swap switch sync tag take talk
    tell test text throw tidy touch track trade transfer translate treat trim truncate trust try turn tweak undo
    uninstall update upgrade upload use validate verify visit wait wake warn watch wipe work wrap write"""
)

# Verbs that are as often nouns, so that after "or" they start a new action only with an object of their own.
NOUN_VERBS = _words(
    """access address answer archive back bill block book cache call change charge check claim comment commit contact
    copy count cover design display document draft drive email end estimate exchange export file filter flag force
    format help import issue label limit link list load lock log mark message name offer order paint patch phone pin
    place plan point post print process purchase query quote record refund release report request research return
    review schedule search set sign state store tag test text track trade transfer update upgrade work"""
)

# Those of them that, before another noun, usually describe it: "test files".
MODIFYING_NOUNS = _words(
    """access archive back cache claim comment commit cover design display document draft drive end file filter label
    link list load lock log message name patch phone plan point process query record release report research review
    search state tag test text trade work"""
)

# Verbs that are complete without an object, and so do not borrow their neighbour's: "don't guess or invent facts".
INTRANSITIVE_VERBS = _words(
    "apologise apologize argue drive drink fly guess joke lie rush shout smoke speculate swear travel wait walk"
)

IRREGULAR_FORMS = dict(
    pair.split(":")
    for pair in _words(
        """kept:keep left:leave sent:send spent:spend made:make told:tell said:say wrote:write written:write ran:run
        paid:pay bought:buy sold:sell gave:give given:give took:take taken:take went:go gone:go goes:go got:get
        gotten:get chose:choose chosen:choose built:build broke:break broken:break held:hold shown:show stuck:stick
        forbade:forbid forbidden:forbid forgot:forget forgotten:forget hidden:hide flew:fly flown:fly ate:eat eaten:eat
        spoke:speak spoken:speak thrown:throw brought:bring found:find overwritten:overwrite woken:wake
        rewritten:rewrite children:child people:person sought:seek driven:drive began:begin drawn:draw frozen:freeze"""
    )
)

# The stemmer would confuse each of these with an unrelated word: "production" with "product".
UNSTEMMED = _words("production settings information personal tops author internal university organic animal")

_SMALL_NUMBERS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = (
    {word: value for value, word in enumerate(_SMALL_NUMBERS.split())}
    | {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
    | {"dozen": 12, "twice": 2}
)
MULTIPLIERS = {"hundred": 100, "thousand": 1000, "grand": 1000, "k": 1000, "million": 1_000_000}

DATE_WORDS = _words(
    """monday tuesday wednesday thursday friday saturday sunday january february march april june july august
    september october november december tomorrow tonight noon midnight"""
)

# Words that a paraphrase drops or adds freely, so that they are weak evidence either way.
EMPTY_WORDS = _words(
    """user assistant agent use keep make go get put give take thing stuff stay remain stick try come bring work
    note state set add include introduce contain involve run write provide offer choose book perform apply follow
    have time way kind sort type part point circumstance directly new additional existing current whole entire total
    overall single real actual right good able like look see know think mean reply anymore today extra recommend
    suggest serve eat long severe automatically place hold happen occur leave appear conversation earlier previously
    initially originally clear summary key appreciate careful willing comfortable forward matter let end sound fan
    keen interested bother dare steer topic subject default assume worry piece bit hard strict count length amount
    stress emphasise emphasize agree"""
)
# Nouns that usually only name the class of the word before them: "the main branch", "an aisle seat".
GENERIC_NOUNS = _words(
    """file folder table branch code data item option level unit format style form food meal dish recipe seat module
    road route section tone language output text number address account product system service server record content"""
)
