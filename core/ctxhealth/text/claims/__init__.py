"""What a text asserts, and whether two assertions can both hold."""

from ctxhealth.text.claims.conflicts import conflict
from ctxhealth.text.claims.explanations import Interlude, explains
from ctxhealth.text.claims.reading import Claim, read_claims
from ctxhealth.text.claims.reports import misreports, reported_claims
from ctxhealth.text.claims.rules import clashing_rules
from ctxhealth.text.claims.topics import Conflict

__all__ = [
    "Claim",
    "Conflict",
    "Interlude",
    "clashing_rules",
    "conflict",
    "explains",
    "misreports",
    "read_claims",
    "reported_claims",
]
