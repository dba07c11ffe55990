"""The tool with which an agent fetches what compression took out."""

# Annotations stay real objects here, as frameworks build the tool's schema from them.
from collections.abc import Callable

from ctxhealth.model.step import Tool

# About two thousand tokens of English: worth a call, and too little to undo the compression.
PAGE_CHARACTERS = 8_000

RECALL_DEFINITION = Tool(
    "recall_context",
    "Fetch the original of text that was shortened or left out of this conversation.",
    {
        "type": "object",
        "properties": {
            "ref": {"type": "string", "description": "The reference in the marker that stands in its place."},
            "offset": {"type": "integer", "description": "The character to start at, for the next page."},
        },
        "required": ["ref"],
    },
)


def recall_tool(lookup: Callable[[str], str | None]) -> Callable[..., str]:
    """A function that agent frameworks take as a tool. `lookup` gives the original for a ref, or None."""

    def recall_context(ref: str, offset: int = 0) -> str:
        """Fetch the original of text that was shortened or left out of this conversation.

        Args:
            ref: The reference in the marker that stands in its place.
            offset: The character to start at, for the next page.
        """
        # A raw client passes on whatever the model wrote.
        ref = str(ref).strip(" \n\"'`[]")
        text = lookup(ref)
        if text is None:
            return f"Nothing is kept under {ref[:80]!r}. Copy the ref exactly from its marker, or get the data afresh."
        digits = str(offset or 0)
        start = int(digits) if digits.isdecimal() and len(digits) < 20 else -1
        if not 0 <= start < max(len(text), 1):
            return f"The offset must be a whole number below {len(text)}, the length of this text."
        end = start + PAGE_CHARACTERS
        if end >= len(text):
            return text[start:]
        return f"{text[start:end]}\n[{len(text) - end} more characters: call again with offset={end}]"

    return recall_context
