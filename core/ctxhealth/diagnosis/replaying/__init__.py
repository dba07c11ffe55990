"""Going back to a step, changing something, and running forward."""

from ctxhealth.diagnosis.replaying.edits import Edit
from ctxhealth.diagnosis.replaying.entry import replay
from ctxhealth.diagnosis.replaying.results import Outcome, Replay

__all__ = ["Edit", "Outcome", "Replay", "replay"]
