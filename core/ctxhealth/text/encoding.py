"""Text that can be written as UTF-8."""


def well_formed(text: str) -> str:
    """The text with each lone surrogate, which no database or terminal accepts, replaced by U+FFFD."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
