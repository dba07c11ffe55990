"""Making a conversation smaller, deterministically and with no model call."""

from ctxhealth.repair.shrinking.engine import shrink
from ctxhealth.repair.shrinking.losses import Loss, Shrunk
from ctxhealth.repair.shrinking.markers import RECALL_TOOL

__all__ = ["RECALL_TOOL", "Loss", "Shrunk", "shrink"]
