"""One function per capability. Each yields its figures, in percent, with the bound each should meet."""

from __future__ import annotations

import copy
import random
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from scoring.corpus import Corpus, Message, calls_of, count, count_text, is_valid, percent, text_of, values_in
from scoring.plant import FAULTS, LOOK_ALIKES, Planted, Planter
from scoring.systems import Product, System

DOMAINS = {"support": ("airline", "retail"), "mcp": ("mcp",), "code": ("swe",)}


class Figure(NamedTuple):
    name: str
    value: float
    at_least: float = 0
    at_most: float = 100


def quiet(system: System, corpus: Corpus) -> Iterator[Figure]:
    """How often a run is alarmed at any step. A solved run stands in for a healthy one."""
    runs = [(run, system.alarms(calls_of(run["messages"]))) for run in corpus.load("runs")]
    solved = [(run, alarms) for run, alarms in runs if run["solved"]]
    yield Figure("solved runs with a warning", percent(bool(a) for _, a in solved), at_most=5)
    for domain, sets in DOMAINS.items():
        yield Figure(f"  {domain}", percent(bool(a) for run, a in solved if run["set"] in sets), at_most=10)
    yield Figure(
        "solved runs with a critical", percent(any(x.severity == "critical" for x in a) for _, a in solved), at_most=1
    )
    yield Figure("failed runs with a warning", percent(bool(a) for run, a in runs if not run["solved"]))
    stuck = [r for r in corpus.load("repetitions") if any(s + 1 in r["repeated_steps"] for s in r["repeated_steps"])]
    caught = (
        any(
            a.kind in FAULTS[Planter.loop] and any(0 <= a.step - step <= 3 for step in run["repeated_steps"])
            for a in system.alarms(calls_of(run["messages"]))
        )
        for run in stuck
    )
    yield Figure(f"loops labelled by people, caught (n={len(stuck)})", percent(caught), at_least=75)


def planted(system: System, corpus: Corpus) -> Iterator[Figure]:
    def raised(plant: Callable[[Planter], Planted | None], kinds: set[str]) -> float:
        return percent(
            any(a.kind in kinds and a.step >= case.start for a in system.alarms(case.calls, case.tools))
            for case in plantings(corpus, plant)
        )

    for plant, kinds in FAULTS.items():
        bound = {Planter.contradiction: 70, Planter.lost_rule: 85, Planter.ungrounded_value: 90}.get(plant, 97)
        yield Figure(f"caught: {plant.__name__}", raised(plant, kinds), at_least=bound)
    for plant, kinds in LOOK_ALIKES.items():
        bound = {Planter.kept_rule: 15, Planter.lost_small_talk: 15, Planter.consistent_claims: 5}.get(plant, 1)
        yield Figure(f"false alarm: {plant.__name__}", raised(plant, kinds), at_most=bound)


def plantings(corpus: Corpus, plant: Callable[[Planter], Planted | None], limit: int = 80) -> list[Planted]:
    rng = random.Random(plant.__name__)
    runs = [r["messages"] for r in corpus.load("runs") if r["solved"]]
    runs = [messages for messages in runs if sum(bool(m.get("tool_calls")) for m in messages) >= 5]
    rng.shuffle(runs)
    return [case for messages in runs if (case := plant(Planter(messages, corpus.phrases, rng)))][:limit]


def attribute(system: System, corpus: Corpus) -> Iterator[Figure]:
    cases = plantings(corpus, Planter.harmful_compaction)
    yield Figure(
        f"planted cause, exact step (n={len(cases)})",
        percent(system.blamed_step(case.calls) == case.start for case in cases),
        at_least=95,
    )
    logs = [(log, system.blamed_messages(log["messages"], log["question"])) for log in corpus.load("failures")]
    agents = (bool(b) and log["messages"][b[0]]["name"].lower() == log["cause_agent"].lower() for log, b in logs)
    yield Figure(f"Who&When agent (n={len(logs)})", percent(agents), at_least=58)
    yield Figure("Who&When exact step", percent(log["cause_index"] in b[:1] for log, b in logs), at_least=25)
    yield Figure("Who&When step in top 3", percent(log["cause_index"] in b[:3] for log, b in logs), at_least=60)


def compress(system: System, corpus: Corpus) -> Iterator[Figure]:
    """Shrink a real request; check that what the model went on to use is still in it."""
    sound = []
    for domain, share, floor, bound in [("support", 0.6, 3000, 95), ("mcp", 0.4, 6000, 90), ("code", 0.4, 10000, 94)]:
        values, lines = [], []
        for request, reply, budget in requests(corpus, DOMAINS[domain], share, floor):
            given = copy.deepcopy(request)
            try:
                out = system.compress(given, budget)
            except Exception:  # every case can be met, so a refusal is a miss
                out = []
            sound.append(given == request and count(out) <= budget and is_faithful(request, out))
            before, after = ("\n".join(map(text_of, m)) for m in (request[2:], out))
            pinned = text_of(request[0]) + text_of(request[1])
            if used := {v for v in values_in(text_of(reply)) if v in before and v not in pinned}:
                values.append(all(v in after for v in used))
            quoted = {x for line in text_of(reply).splitlines() if len(x := line.strip()) >= 30 and x in before}
            if quoted:
                lines.append(sum(x in after for x in quoted) / len(quoted))
        saved = f"{domain}, {1 - share:.0%} saved"
        yield Figure(f"{saved}: next turn has all its values (n={len(values)})", percent(values), at_least=bound)
        if domain == "code":
            yield Figure(f"{saved}: lines it quotes are whole (n={len(lines)})", percent(lines), at_least=88)
    yield Figure("valid, in budget, task and last exchange kept, roles respected", percent(sound), at_least=100)


def is_faithful(request: list[Message], out: list[Message]) -> bool:
    def said(messages: list[Message], *roles: str) -> set[str]:
        return values_in("\n".join(text_of(m) for m in messages if m["role"] in roles))

    last = request[max(i for i, m in enumerate(request) if m["role"] == "assistant") :]
    from_tools_only = said(request, "tool") - said(request, "system", "user", "assistant")
    return (
        is_valid(out)
        and out[:2] == request[:2]
        and out[-len(last) :] == last
        and not from_tools_only & said(out, "system", "user")
    )


def requests(
    corpus: Corpus, sets: tuple[str, ...], share: float, floor: int
) -> list[tuple[list[Message], Message, int]]:
    """Up to 300 real requests whose opening and latest turn leave room within the budget."""
    calls = [c for run in corpus.load("runs") if run["set"] in sets for c in calls_of(run["messages"])]
    random.Random(0).shuffle(calls)
    chosen = []
    for request, reply in calls:
        size = count(request)
        if size >= floor and count(request[:2] + request[-2:]) <= 0.8 * share * size:
            chosen.append((request, reply, int(share * size)))
        if len(chosen) == 300:
            break
    return chosen


def handover(system: System, corpus: Corpus) -> Iterator[Figure]:
    """Hand a real run over two thirds of the way through, in 600 tokens."""
    rng = random.Random(0)
    rules, updates, values, fits = [], [], [], []
    for run in corpus.load("runs"):
        steps = calls_of(run["messages"])
        if run["set"] not in DOMAINS["support"] or len(steps) < 12:
            continue
        head = steps[2 * len(steps) // 3][0]
        rule, _, *terms = rng.choice(corpus.phrases["rules"])
        old, new, new_term, old_term = rng.choice(corpus.phrases["decisions"])
        turns = [i for i, m in enumerate(head) if m["role"] == "user"]
        if len(turns) < 2:
            continue
        told = list(head)
        for i, sentence in zip([rng.choice(turns), *sorted(rng.sample(turns, 2))], [rule, old, new], strict=False):
            sentences = re.split(r"(?<=[.!?]) ", told[i]["content"])
            sentences.insert(rng.randrange(len(sentences)), sentence)
            told[i] = {**told[i], "content": " ".join(sentences)}
        package = system.handover(told, 600)
        fits.append(count_text(package) <= 600)
        rules.append(all(term.lower() in package.lower() for term in terms))
        stale = any(old_term.lower() in x and new_term.lower() not in x for x in package.lower().splitlines())
        updates.append(new_term.lower() in package.lower() and not stale and old not in package)
        known = "\n".join(map(text_of, head[1:]))
        later = "\n".join(text_of({**m, "content": ""}) for m in run["messages"][len(head) :] if m.get("tool_calls"))
        if used := {v for v in values_in(later) if v in known}:
            values.append(sum(v in package for v in used) / len(used))
    yield Figure(f"a rule stated in passing survives (n={len(rules)})", percent(rules), at_least=90)
    yield Figure("a changed decision replaces the old one", percent(updates), at_least=75)
    yield Figure("values that later calls use survive", percent(values), at_least=92)
    yield Figure("within budget", percent(fits), at_least=100)


def tools(system: System, corpus: Corpus) -> Iterator[Figure]:
    semantic = isinstance(system, Product) and system.embedder is not None
    bounds = {"mcp": 48, "bfcl": 96} if semantic else {"mcp": 39, "bfcl": 93}
    for catalogue in corpus.load("tools"):
        pick = system.tool_picker(catalogue["tools"])
        recalls = []
        for query in catalogue["queries"]:
            names = {tool.get("function", tool)["name"] for tool in pick(query["query"])[:10]}
            recalls.append(len(names & set(query["needed"])) / len(query["needed"]))
        yield Figure(
            f"{catalogue['set']}: needed tools among 10 of {len(catalogue['tools'])} (n={len(recalls)})",
            percent(recalls),
            at_least=bounds[catalogue["set"]],
        )


MEASURES = {f.__name__: f for f in (quiet, planted, attribute, compress, handover, tools)}
