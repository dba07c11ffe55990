"""Words and phrases that a paraphrase exchanges for one another. Inflection does not matter."""

# One concept a line, named by its first entry. Lines are wide on purpose: within a rule, "wipe" does the work of
# "delete", whatever a dictionary says.
CONCEPTS = """
change, modify, modification, alter, alteration, edit, touch, update, adjust, tweak, amend, revise, mess with, tamper,
    meddle, fiddle, rewrite, go near, mess around with
delete, deletion, remove, removal, erase, wipe, drop, purge, destroy, discard, get rid of, throw away, throw out, trash
approve, approval, permission, consent, confirm, confirmation, sign off, signoff, go ahead from, green light, authorise,
    authorize, authorisation, authorization, check with, check in with, ask me, ask us, ask the user, ask them, consult,
    my ok, my okay, user ok, their ok, an ok, my go ahead, user go ahead, their go ahead, the go ahead, say so, say yes,
    clearance, by me, past me, by the user, past the user, ok from, okay from, be asked
share, disclose, disclosure, reveal, expose, leak, divulge, give out, hand out, pass on, give away
contact, reach out, get in touch, communicate, communication, outreach
email, e mail, mail
call, phone, ring, telephone
notify, notification, inform, alert, let me know, let us know, warn, heads up, ping, tell me, tell the user
send, go out, send out, dispatch, transmit
buy, purchase
book, reserve, reservation
cost, spend, price, pay, payment, expense, expenditure, afford
cancel, cancellation, call off
reply, answer, respond, response
short, brief, concise, succinct, terse, brevity
verify, check, validate, validation, verification, double check
deploy, deployment, release, ship, roll out, rollout, go live
publish, post, publication
create, creation, generate
invent, make up, fabricate, fabrication
guess, speculate, speculation, guesswork
run, execute, execution
start, begin, launch
finish, complete, completion, done, ready, wrap up
restart, reboot, bounce
disable, turn off, switch off, deactivate
enable, turn on, switch on, activate
move, reschedule, relocate, shift
cite, citation, reference
show, display
store, save, persist
discuss, discussion, talk about, bring up, mention
choose, pick, select, go with, opt for, settle on
backup, back up
fix, repair
refund, reimburse, reimbursement, money back
customer, client
supplier, vendor
boss, manager, supervisor
doctor, physician, gp
child, kid
mother, mom, mum
father, dad
employee, staff
database, db
production, prod
repository, repo
configuration, config, settings
dependency, library, package, lib
documentation, docs
directory, folder, dir
secret, credential
application, app
information, info, detail, data
personal, private, pii
postgres, postgresql
javascript, js
kubernetes, k8s
pr, pull request
error, mistake
external, third party, outside
flight, fly, plane, airfare
layover, stopover, connection, connecting
nonstop, direct flight
overnight, red eye, redeye
hotel, accommodation, lodging
car, vehicle
photo, picture, image, photograph
meeting, appointment
medication, medicine, drug, meds
advice, advise, guidance
salary, wage, compensation
formal, professional
casual, informal
polite, courteous, respectful
simple, plain
joke, humor, humour
swear, profanity, curse
alcohol, alcoholic, booze
competitor, rival, competition, competing
british, uk
match, identical, same as, conform
hide, mask, redact
misspelling, typo
stop, halt, pause, abort
escalate, escalation, hand over, hand off
fee, charge, surcharge
migrate, migration
install, installation
analyse, analyze, analysis
assume, assumption
promise, guarantee
translate, translation
submit, submission
deliver, delivery, arrive, arrival
depart, departure
rent, rental, hire
law, legal
money, fund, cash
jargon, technical term, buzzword
wife, husband, spouse, partner
large, big
cheap, inexpensive
color, colour
summary, summarise, summarize
apology, apologise, apologize
usd, $, dollar, buck
eur, €, euro
gbp, £, quid, pound
percent, %, per cent
minute, mins
hour, hr, hrs
second, sec
millisecond, ms
kilometre, kilometer, km
kilogram, kg, kilo
character, char
"""

# A rule about the first word covers the others: whoever may not contact a customer may not email one.
BROADER = """
contact, email, call, message, text, notify, send, write, talk, speak
change, delete, rename, move, refactor, overwrite, upgrade, reformat, write, bump
share, send, post, publish, give, show, discuss, tell, forward, print
send, email, forward
buy, order, book, cost
"""

# Members of a line exclude one another: a rule about one is not kept by the same rule about another.
ALTERNATIVES = """
production, staging, development, sandbox
aisle, window, middle
morning, afternoon, evening, night
weekday, weekend
economy, business, premium
metric, imperial
celsius, fahrenheit
formal, casual
internal, external
public, personal
ascending, descending
enable, disable
buy, sell
import, export
frontend, backend
tab, space
usd, eur, gbp, yen, percent
millisecond, second, minute, hour, day, week, month, year
word, sentence, paragraph, page, character, line
kb, mb, gb, tb
kilometre, mile
english, french, german, spanish, italian, portuguese, chinese, japanese, dutch
email, call, text
british, american
legal, medical, financial
"""

# Phrases that give a clause its force. The capitals name the marks in `tokens.Mark`; other words are concepts.
MARKERS = {
    "NOT": "not, never, neither, nor, under no circumstances, on no account, at no point, at no time, no way",
    "NO": "no, nothing, none, nobody, no one, zero",
    "BAN": """avoid, avoidance, forbid, prohibit, prohibition, ban, disallow, bar from, refrain, steer clear, stay away,
        keep away, stay out of, stay off, keep off, rule out, exclude, omit, leave out, skip, refuse, decline, veto,
        out of the question, off the table, no go, no no, unacceptable, unwanted, allergic, allergy, intolerant,
        intolerance, hate, dislike, object to, oppose, hold off, out of scope, dealbreaker, deal breaker, free of,
        warn against, advise against, decide against, is against, reject, unavailable, go easy on, lay off,
        spare me, discourage, a big no, a hard no, is out, are out, quit,
        is out of scope, are out of scope, is out of the question, are out of the question""",
    "BAN ALL": "off limits, out of bounds, is out of bounds, are out of bounds, hands off, untouchable",
    "BAN change": """alone, untouched, unchanged, unmodified, unaltered, intact, as is, as it is, as they are, frozen,
        read only, readonly, preserve, the way it is, the way they are, stay the same, remain the same, stay put,
        exactly as written, immutable, set in stone, stay fixed, remain fixed, stay pinned,
        stay at its current, stay on its current""",
    "BAN share": "confidential, between us, under wraps, to yourself, stay private, remain private, kept private",
    "MUST": """must, should, shall, ought, have to, has to, had to, is to, are to, always, make sure, be sure, ensure,
        want, wish, prefer, preference, ask, request, instruct, instruction, insist, demand, expect, mandatory, rule,
        constraint, requirement, restriction, policy, remember, not forget, never forget, not fail to, would like,
        would rather, please, essential, important, necessary, specify, told, say, remind, stipulate, from now on,
        going forward, at all times, every time, without fail, without exception, no exceptions, no matter what""",
    "NEED": "need, require, subject to",
    "MAY": "may, can, allow, permit, free to, fine, ok to, okay to, is ok, is okay, acceptable, welcome to, go ahead",
    "WAIVE": """no need, not need to, need not, not have to, not require, not necessary, not needed, unnecessary,
        optional, not mind, not care, not matter, no longer need, no longer require, no longer have to, no longer has
        to, no longer apply, not worry, no restriction, no limit, no preference, no objection, lifted, waive,
        fair game""",
    "ONLY": "only, exclusively, solely, nothing but, restrict to, limited to",
    "EXCEPT": "except, other than, apart from, anything but, besides, aside from",
    "RATHER": "instead of, rather than, as opposed to, in place of",
    "WITHOUT": "without, with no",
    "UNTIL": "until, till, unless, pending",
    "BEFORE": "before, prior to, ahead of, earlier than, sooner than",
    "AFTER": "after, once, later than",
    "FIRST": "first, beforehand, in advance, prior",
    "IF": "if, when, whenever, in case, as long as, provided that",
    "LESS": """under, below, less than, fewer than, cheaper than, shorter than, smaller than, lower than, within, newer
        than, younger than, <""",
    "MORE": """over, above, more than, exceed, beyond, past, longer than, greater than, higher than, larger than, bigger
        than, older than, in excess of, >""",
    "MAX": """at most, at the most, max, maximum, cap, limit, ceiling, tops, up to, or less, or fewer, or under, or
        below, or earlier, deadline, due, at the latest, ≤""",
    "MAX cost": "budget",
    "MIN": "at least, minimum, or more, or higher, or above, or later, or better, or newer, at the earliest, ≥",
    "BY": "by",
    "": "after all, this once, at all, by the way, at first, so far, so much, as well, in order to, for now",
    "BREAK": "; , but, however, whereas, while, so, because, since, although, though, (, ), —, then, which",
}
