"""A guard's work on one conversation."""

from __future__ import annotations

import os
from collections.abc import Hashable
from dataclasses import replace

from ctxhealth.model.detector import Change
from ctxhealth.model.intervention import Intervention
from ctxhealth.model.settings import Settings
from ctxhealth.model.step import Step
from ctxhealth.repair.fitting import Fitter
from ctxhealth.repair.history import Mender, cure
from ctxhealth.repair.plan import Plan
from ctxhealth.repair.policy import Guard
from ctxhealth.repair.redacting import Redactor
from ctxhealth.repair.rejections import Rejection
from ctxhealth.repair.restoring import Restorer
from ctxhealth.repair.thinking import unbound
from ctxhealth.repair.unsticking import Unsticker
from ctxhealth.sessions.changes import stands_for
from ctxhealth.sessions.exchanges import exchanges_in

_FAULTS = {"overflow": "too long", "invalid_history": "invalid"}


class Keeper:
    """Judges the host's requests, never its own rewrites of them. After `review` and `repair`, send `plan`."""

    def __init__(self, guard: Guard, settings: Settings, speaker: Hashable) -> None:
        self.speaker = speaker
        self.branch: Hashable = None
        self.last: Step | None = None
        self.in_flight = False
        self.plan = Plan()
        self.fitter = Fitter(guard)
        self._guard = guard
        self._recovered: list[str] = []
        # Episodes that are over as soon as a request is answered.
        self._awaiting: list[str] = []
        self._rejected: dict[str, str] = {}
        self._redactor, self._mender = Redactor(), Mender()
        self._restorer = Restorer(settings, self._redactor.text if guard.redact_secrets else str)
        self._unsticker = Unsticker(guard.on_loop, settings, self._recovered)

    @property
    def halt(self) -> str | None:
        """Why the run has to end."""
        return self._unsticker.halt

    def review(self, change: Change) -> None:
        guard, step, last = self._guard, change.step, self.last
        self.last = step
        if last and (last.model != step.model or change.appended or change.rewritten):
            # The host has given up on the rejected request, so an answer to this one is none of our doing.
            self._awaiting = [each for each in self._awaiting if each not in self._rejected.values()]
            self._rejected.clear()
        if step.partial:
            # The server has kept the earlier edits, and what it holds cannot be changed.
            self.plan = Plan()
        plan = self.plan
        fresh = plan.follow(list(step.request), _first_new(change))
        if guard.redact_secrets:
            self._redactor.act(plan, fresh)
        if guard.mend_pairs and not step.partial:
            self._mender.act(plan, _new_episode())
        if guard.on_loop:
            self._unsticker.observe(change, exchanges_in(change, last if last and last.reply else None))
            self._unsticker.act(plan, _new_episode(), partial=step.partial)
        if guard.restore_rules and not step.partial:
            self._restorer.observe(change)
            self._restorer.act(plan, _new_episode())
        if guard.compress and not step.partial and not self.halt:
            self.fitter.act(plan, step, self._pinned())
        self._unbind(step)

    def repair(self, rejection: Rejection) -> bool:
        """Whether there was anything to change."""
        step, fault = self.last, rejection.fault
        if step is None or step.partial or (fault == "overflow" and not self._guard.compress):
            return False
        if fault == "overflow":
            done = self.fitter.relieve(self.plan, step, rejection.fit, self._pinned())
        else:
            done = cure(self.plan, rejection.complaint)
        if done:
            summary = f"The provider rejected the request as {_FAULTS[fault]}; {done[0]}, and sent it again."
            episode = self._rejected.setdefault(fault, _new_episode())
            self.plan.record("retry", summary, done[1], fault=fault, episode=episode)
            self._unbind(step)
        return done is not None

    def ended(self, step: Step, estimate: int) -> None:
        """`estimate` is our size of the request that was sent."""
        self.last, self.in_flight = step, False
        if step.error is None:
            self._recovered += dict.fromkeys(self._awaiting)
            self._awaiting.clear()
            self._rejected.clear()
            if not step.partial:
                self.fitter.calibrate(estimate, step.usage.input_tokens)
            if step.reply:
                self._unsticker.replied(step.reply)

    def take_acts(self) -> list[Intervention]:
        acts, self.plan.acts = self.plan.acts, []
        self._awaiting += [act.episode for act in acts if act.episode and act.fault != "loop"]
        return acts

    def take_recovered(self) -> list[str]:
        recovered = self._recovered.copy()
        self._recovered.clear()
        return recovered

    def _pinned(self) -> list[int]:
        return [
            at for at, entry in enumerate(self.plan.entries) if entry.kind == "note" and self._restorer.holds(entry)
        ]

    def _unbind(self, step: Step) -> None:
        plan = self.plan
        if plan.first_changed is not None:
            before, after = plan.replace_each(unbound(plan.messages, plan.first_changed, step.model))
            if before and plan.acts:
                act = plan.acts[-1]
                summary = f"{act.summary} Removed the thinking that was bound to the old text."
                plan.acts[-1] = replace(act, summary=summary, before=[*act.before, *before], after=[*act.after, *after])
        plan.first_changed = None


def _first_new(change: Change) -> int:
    """The index from which the request holds only what the last one cannot have held."""
    request = change.step.request
    end = change.appended[0].at if change.appended else len(request)
    return end - bool(end and change.previous and stands_for(request[end - 1], change.previous.reply))


def _new_episode() -> str:
    return os.urandom(8).hex()
