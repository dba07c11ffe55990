"""Putting tools and tasks into words that can be compared."""

from __future__ import annotations

import re

from ctxhealth.model.step import Tool
from ctxhealth.text.actions import leaves
from ctxhealth.text.atoms.lexicon import DATE_WORDS
from ctxhealth.text.relevance import Document

# The keywords of JSON Schema that map names to schemas, that hold schemas, and that say something in words.
_NAMING = ("properties", "$defs", "definitions")
_NESTING = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")
_TELLING = ("description", "enum", "const")

# A task gives a value where a tool names its kind. The folders of a path say nothing about which tool is needed.
_DAYS = "|".join(sorted(DATE_WORDS - {"may", "noon", "midnight"} | {"today", "yesterday"}))
_KINDS_OF_VALUE = (
    (re.compile(r"(?<![\w/:.~\\-])(?:~|\.\.?|[A-Za-z]:)?(?:[/\\][\w.-]+)+[/\\]([\w.-]+)"), r"\1 file path"),
    (re.compile(r"\bhttps?://\S+"), r"\g<0> url"),
    (re.compile(r"(?<=\w)@[\w-]+(?:\.[\w-]+)+"), r"\g<0> email"),
    (re.compile(rf"\b(?:\d{{4}}-\d\d-\d\d|\d\d?/\d\d?/\d{{4}}|{_DAYS})\b", re.IGNORECASE), r"\g<0> date"),
)


def document_of(tool: Tool) -> Document:
    return Document(tool.name, tool.description, " ".join(_schema_words(tool.parameters, [])))


def query_of(task: str) -> str:
    for pattern, named in _KINDS_OF_VALUE:
        task = pattern.sub(named, task)
    return task


def _schema_words(schema: object, words: list[str]) -> list[str]:
    if isinstance(schema, list):
        for each in schema:
            _schema_words(each, words)
    elif isinstance(schema, dict):
        words += [value for key in _TELLING for _, value in leaves(schema.get(key)) if isinstance(value, str)]
        for named in (schema[key] for key in _NAMING if isinstance(schema.get(key), dict)):
            for name, inner in named.items():
                words.append(name)
                _schema_words(inner, words)
        for key in _NESTING:
            _schema_words(schema.get(key), words)
    return words
