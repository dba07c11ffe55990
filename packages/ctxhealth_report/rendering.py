"""A page as one HTML file."""

from __future__ import annotations

import base64
import functools
import hashlib
from pathlib import Path

import jinja2
from markupsafe import Markup

from ctxhealth.text.prices import dollars
from ctxhealth.text.quoting import counted
from ctxhealth_report.pages.page import Page, percent, sentence, words
from ctxhealth_report.pages.texts import embedded, shown

_FOLDER = Path(__file__).with_name("templates")
# A longer list is for SQL or the JSON forms, and the page says how many rows it leaves out.
ROWS = 300


def render(page: Page) -> str:
    names = ["page.js", *(["timeline.js", "inspector.js", "session.js"] if page.body.get("data") else [])]
    script = "\n".join((_FOLDER / name).read_text(encoding="utf-8") for name in names)
    template = _environment().get_template(f"{page.kind}.html")
    return template.render(
        page.body,
        page=page,
        secrets=page.secrets,
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
        style=Markup((_FOLDER / "page.css").read_text(encoding="utf-8")),
    )


@jinja2.pass_context
def _finalize(context: jinja2.runtime.Context, value: object) -> object:
    """Every value passes here before it is escaped, so no template can forget to mask one."""
    if isinstance(value, Markup | int | float):
        return value
    return "" if value is None else shown(str(value), context["secrets"])


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        finalize=_finalize,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        counted=counted,
        dollars=dollars,
        percent=percent,
        sentence=sentence,
        words=words,
        number="{:,}".format,
        width=lambda part, whole: round(100 * part / whole, 3) if whole else 0,
        embedded=lambda data: Markup(embedded(data)),
    )
    environment.globals["ROWS"] = ROWS
    return environment
