"""The notes that stand where something was cut."""

from ctxhealth.model.digest import digest

RECALL_TOOL = "recall_context"


def ref_of(text: str) -> str:
    return digest(text)[:10]
