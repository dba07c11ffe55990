"""The English that claims are read with. Inflection does not matter, and an indented line continues the one above."""

# One concept a line, named by its first entry. These take precedence over the wider synonyms used for rules.
CONCEPTS = """
depart, departure, leave, take off, takeoff, set off, board out
deliver, delivery, arrive, arrival, land, get in, get there, reach you, touch down, eta
start, begin, kick off, commence
expire, expiry, expiration, end, run out, lapse, valid until, valid through, good until, good through
cost, price, fee, fare, charge, pay, payment, owe, bill, sell for, go for
meeting, meet, appointment
require, need, necessary, mandatory, compulsory, obligatory, requirement, must, have to, has to, needed
allow, permit, eligible, qualify, entitle, able, possible, welcome
own, owner, belong, ownership
lead, leader, led, head, in charge of
manage, manager, responsible for, maintain, maintainer
founded, founder, establish, founding
live, reside
limit, maximum, max, cap, ceiling, quota
minimum, min
weigh, weight
tall, height
capacity, accommodate, fit
reach, reachable
run, conduct, carry out
stay, remain, left over
due, deadline
ship, shipment, dispatch
approve, approval, sign off
confirm, confirmation
write, author, written by
store, keep, retain, retention, save, persist
find, detect, identify, discover
cause, due to, root cause, reason for, stem from, result from, come from
assign, assignee
receive, receipt
refund, reimburse, money back
renew, renewal
hire, join
open, opening
exist, existence
cover, coverage
include, come with, inclusive, part of
allergy, allergic
send, went to
checkout, check out
checkin, check in
login, log in, sign in
timeout, time out
instock, in stock
soldout, sold out, out of stock, fully booked, booked out, booked up, booked solid
insync, in sync
drifted, out of sync
break, out of order, out of service
ontime, on time, on schedule, on track
uptodate, up to date
outdated, out of date, stale
gothrough, go through
online, up and running
free, free of charge, complimentary, at no cost, at no charge, at no extra cost, at no extra charge
readonly, read only
effective, in effect, in force, take effect
increase, rise, rose, risen, grow, grew, grown, go up, climb
decrease, fall, fell, fallen, go down, shrink, shrank
succeed, success, successful
fail, failure
error, exception
row, record, entry
bag, baggage, luggage
employee, staff, employ, headcount
person, guest, attendee, participant
vulnerability, vulnerable
compatible, work with
drop
wife
husband
connection, connect
personal
private
release
total, in total, altogether, add up to, sum
is, come to, amount to, take place, stand at, work out to, work out at, set up
"""

# What stands on one side of a slash excludes what stands on the others; words on one side say the same.
STATES = """
enable, on, active, effective / disable, off, inactive, suspend, stop
pass, succeed, green, gothrough, finish, work / fail, red, crash, break, abort
approve, accept, grant, gothrough, succeed, clear / reject, deny, decline, refuse, bounce, fail
approve, finish, confirm, resolve, settle, cost, deliver / pending, outstanding, overdue, awaiting
confirm, active, ontime, deliver, ship, ahead / cancel, void
available, instock, free, vacant, open / soldout, taken, occupied, book, full, discontinue, busy
online, up, run, healthy, reachable, operational, available, live, work, alive, accessible / offline, down, stop, dead
open / close, shut, resolve, merge
lock, block, freeze, suspend / open, active, accessible
valid, active, current, effective / expire, revoke
require / optional, voluntary
present, exist, find, installed, there, available, attach / missing, absent, delete, gone
public / private, confidential, internal
ontime / delay, late, behind
early, ahead / late, behind
uptodate, current / outdated, behind
support, compatible, manage / deprecate, obsolete
include, cover / exclude, extra, separate
empty / full
free / cost, chargeable
increase, up, higher, improve / decrease, down, lower, drop, decline, worsen
above, over, exceed, more, greater, higher / below, under, within, less, fewer, lower
faster / slower
cheaper / pricier, dearer
large, larger, bigger / small, smaller
older / newer, younger
longer / shorter
better / worse
short / verbose, lengthy, detailed
high / medium, moderate / low
true / false
insync / drifted
correct, right, accurate / wrong
positive / negative
safe, secure, harmless / dangerous, vulnerability, risky, harmful
clean, intact, fine / dirty, corrupt, damage, infect
same, match, identical, equal, agree / differ, different, mismatch
writable, editable / readonly
encrypt / plaintext, cleartext
synchronous, sync / asynchronous, async
automatic, automatically / manual, manually
permanent / temporary
fix / variable, floating, adjustable
nonstop, direct / layover, stopover
profit, profitable, gain, surplus / loss, deficit
win, won / lose, lost
ascending / descending
stateless / stateful
static / dynamic
local, locally / remote, remotely
indoor, indoors / outdoor, outdoors
visible, show / hide
guilty / innocent
taxable / exempt
"""

# A thing is one member of a line at most, even when the verb is as open as "uses".
FAMILIES = """
postgres, mysql, sqlite, mongodb, mariadb, oracle, dynamodb, cassandra
aws, azure, gcp
npm, yarn, pnpm
pytest, unittest
tab, space
red, green, blue, black, white, yellow, grey, silver, orange, purple, pink, brown
bronze, silver, gold, platinum
economy, business, first
aisle, window, middle
morning, afternoon, evening
today, tomorrow
first, second, third, fourth, fifth, sixth, seventh, eighth, ninth, tenth, ground, top
memory, disk
north, south, east, west
hourly, daily, weekly, monthly, quarterly, annually
free, basic, standard, premium, pro, enterprise
production, staging, development
metric, imperial
celsius, fahrenheit
usd, eur, gbp, yen
formal, casual
english, french, german, spanish, italian, portuguese, chinese, japanese, dutch, korean, russian, arabic
json, xml, yaml, csv, markdown, html
"""

# A place in one of these may be given more exactly.
REGIONS = """
europe, asia, africa, america, eu, us, usa, uk, states, kingdom, england, scotland, ireland, france, germany, spain,
    italy, portugal, netherlands, switzerland, sweden, norway, poland, greece, turkey, canada, mexico, brazil, china,
    japan, korea, india, thailand, australia, egypt, kenya, california, texas, florida
"""

# Words that a rewording adds or drops freely.
LIGHT = """
is, get, go, come, take, make, set, schedule, plan, slate, hold, locate, location, situate, base, sit, stand, remain,
    stay, contain, carry, equal, amount, number, count, value, figure, time, date, day, period, duration, length, long,
    last, status, state, moment, use, name, usage, quantity, list, mark, put, place, occur, happen, old, age, size,
    way, thing, kind, type, offer, provide, measure, consist, comprise, apply, class, version, level, id, code,
    address, overall, whole, entire, single, people, worth, life, space, distance, lifetime
"""

# The same, but only in this form: "totally" says nothing, and "total" does.
FILLERS = """
currently presently exactly precisely fully completely entirely totally perfectly clearly indeed properly correctly
successfully unfortunately actively normally directly safely cleanly several known multiple
"""

# With a value beside them, these only say that the subject has it.
HOLDING = """
run, listen, host, store, keep, live, find, book, serve, expose, bind, total, include, return, show, report, reach,
    allow, due, pin, install, deploy, span, cover, valid, good, default, available, define, give, capacity, receive,
    earn, process, operate, score, generate, produce
"""

# Relations in which a thing stands to one name or identifier at a time.
SINGLE_VALUED = """
depart, deliver, start, expire, meeting, own, lead, manage, write, founded, assign, live, host, store, run, listen,
    book, headquarter, born, build, default, register, cost, refund, ship, send, go, pin, deploy, keep, define, serve,
    bind, license, encode, flight, operate, handle, cause, return, manufacture, chair, direct, report, point, credit,
    find, introduce, publish, create, issue, park, route
"""
# After these, any noun is the one value: "stored in memory", "returns a list".
NAMING = (
    "store, cause, default, set, make, sort, return, encode, locate, trigger, power, keep, schedule, rate, classify"
)
# Nouns that have one value at a time, which need not look like a name: "the default branch is main".
ATTRIBUTES = """
port, gate, seat, room, terminal, platform, floor, region, branch, version, name, colour, format, language, currency,
    timezone, zone, encoding, owner, tier, plan, method, mode, engine, license, carrier, airline, hotel, key, host,
    cabin, priority, severity, role, username, algorithm, protocol, level, type, capital, destination, warehouse,
    office
"""
# What happens at one time.
EVENTS = "meeting, depart, deliver, start, due, book, expire"
# A thing stands in these to many values at once.
MANY_VALUED = """
support, accept, import, export, mention, call, offer, compatible, work, open, close, available, affect, appear, visit,
    reference, test, verify, match, fail, pass, add, skip, log, see, try, change, delete, example, speak, come, teach,
    sell
"""
# Added to a subject, these pick out another thing.
DISTINGUISHING = """
first, second, third, next, previous, prior, former, other, new, original, initial, final, return, outbound, inbound,
    extra, additional, remaining, average, minimum, limit, net, gross, per, each, before, after, until, without,
    except, only, during, outside, deliver, expire, backup, replica, staging, test, legacy, child, late, early, today,
    tomorrow, yesterday, weekend, default, expected, international, premium, partial, partially, left, combined, alone,
    yearly
"""
# Alone as a subject, these mean whichever one was last looked at.
PASSING = """
file, output, result, command, line, directory, search, query, request, call, reply, tool, page, step, content, match
"""
# And these mean the work in hand, which any edit or run may alter.
IN_HAND = """
script, test, error, issue, problem, function, method, change, fix, case, patch, implementation, behavior, behaviour,
    bug, check, approach, edit, run, attempt, reproduction, suite, unit, existing, solution, work
"""
# Nouns that add nothing to the word before them: a "refund request" is approved when the refund is.
CONTAINERS = """
request, process, job, feature, option, setting, service, server, file, system, function, module, field, column, table,
    flag, parameter, document, run, suite, endpoint, policy, window, model
"""
