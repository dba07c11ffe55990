"""Rules for personal data. Every pattern is bounded, so the libraries that validate see short candidates only."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ctxhealth.text.secrets.rule import Rule, Span

MAX_MAILBOX = 64  # The longest local part that mail servers accept.
LABEL_REACH = 40  # Room for "phone number is" and the punctuation of a field.
PHONE_DIGITS = range(7, 16)  # From a local number to the longest that the international plan allows.
TRUNK_DIGITS = range(9, 13)  # A national number with its leading zero.
MIN_IBAN = 15  # Norway's.
MIN_CARD = 13

# Not the middle of an identifier, a path, a decimal or a UUID. An escape such as `\n` ends in a letter but is no word.
_ALONE = r"(?:(?<![A-Za-z0-9_])(?<![A-Za-z0-9][-.])|(?<=\\[nrt]))"
_ENDS = r"(?![A-Za-z0-9_]|-[A-Za-z0-9]|\.[0-9])"
_MAILBOX_BACKWARDS = r"(?:[A-Za-z0-9_%+\u00c0-\u024f-]|[.'](?=\w))++"
_NOT_A_DOMAIN = r"(?i)^(?:self|np|torch)\.|\.(?:png|jpe?g|gif|svg|webp|js|css|json|txt|html|service|socket|timer)$"
_RESERVED_DOMAIN = r"(?i)(?:^|\.)(?:example(?:\.(?:com|org|net))?|test|invalid|localhost)$"
_ISSUED = (
    r"4\d{12}(?:\d{3}){0,2}"  # Visa
    r"|(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}"  # Mastercard
    r"|3[47]\d{13}|3(?:0[0-5]|[689]\d)\d{11}"  # American Express, Diners Club
    r"|(?:6011|64[4-9]\d|6[25]\d\d|35[2-8]\d|220[0-4])\d{12,15}"  # Discover, UnionPay, JCB, Mir
)
_PHONE_LABEL = (
    r"(?i)(?:phone|(?<![a-z])(?:tel|mobile|cell|fax|whatsapp|(?:call|text|reach) (?:me|us|him|her|them)))"
    r"(?:[ _-]?(?:number|no|is|at|on))*[\W_]{0,8}\Z"
)
_OTHER_LABEL = r"(?i)(?<![a-z])(?:order|invoice|tracking|ticket|flight|part|sku|isbn|id)(?: ?(?:number|no))?\W{0,6}\Z"
_NORTH_AMERICAN = r"(?:1[ .-]?)?(?:\(\d{3}\) ?\d{3}[ .-]|\d{3}-\d{3}-|\d{3}\.\d{3}\.)\d{4}"
_DATE_OR_DECIMAL = r"\+?(?:(?:19|20)\d\d[-.]\d\d?[-.]\d\d?(?: .*)?|\d\d?[-.]\d\d?[-.](?:19|20)\d\d(?: .*)?|\d+\.\d+)"


def _email(match: re.Match[str]) -> Iterator[Span]:
    text, at, domain = match.string, match.start(), match["domain"]
    mailbox = re.match(_MAILBOX_BACKWARDS, text[max(0, at - MAX_MAILBOX) : at][::-1])
    if not mailbox or re.search(_NOT_A_DOMAIN, domain):
        return
    start = at - mailbox.end()
    before = text[max(0, start - 2 * MAX_MAILBOX) : start]
    if before.endswith("\\") and (escape := re.match(r"[nrt]|u[0-9a-f]{4}", text[start:at])):
        start += escape.end()
    start = at - len(text[start:at].lstrip(".'+-%"))
    is_login = re.search(r"://(?:[^\s/:]*:[^\s/]*)?\Z", before) or text[start:at] == "git"
    if start < at and not is_login:
        yield start, match.end(), re.search(_RESERVED_DOMAIN, domain) is not None


def _readings(match: re.Match[str], shortest: int) -> Iterator[tuple[str, int]]:
    """The candidate and its end, then without each last group, which may be the next word or number."""
    value = match["value"]
    while len(value) >= shortest:
        yield value, match.start("value") + len(value)
        value = value.rpartition(" ")[0]


def _card(match: re.Match[str]) -> Iterator[Span]:
    from stdnum import luhn

    for value, end in _readings(match, MIN_CARD):
        digits = re.sub(r"\D", "", value)
        if re.fullmatch(_ISSUED, digits) and luhn.is_valid(digits):
            yield match.start("value"), end, False
            return


def _iban(match: re.Match[str]) -> Iterator[Span]:
    from stdnum import iban

    for value, end in _readings(match, MIN_IBAN):
        if iban.is_valid(value, check_country=False):
            yield match.start("value"), end, False
            return


def _phone(match: re.Match[str]) -> Iterator[Span]:
    """Bare digits could be anything, so it takes a country code, the North American layout or a label."""
    start = match.start("value")
    before = match.string[max(0, start - LABEL_REACH) : start]
    labelled = re.search(_PHONE_LABEL, before) is not None
    for value, end in _readings(match, PHONE_DIGITS.start):
        if re.fullmatch(_DATE_OR_DECIMAL, value):
            return
        laid_out = value.startswith("+") or re.fullmatch(_NORTH_AMERICAN, value)
        if (labelled or (laid_out and not re.search(_OTHER_LABEL, before))) and _can_be_dialled(value, labelled):
            yield start, end, False
            return


def _can_be_dialled(value: str, labelled: bool) -> bool:
    import phonenumbers

    digits = re.sub(r"\D", "", value)
    if len(digits) not in PHONE_DIGITS:
        return False
    if labelled and value.lstrip("(").startswith("0"):
        return len(digits) in TRUNK_DIGITS or digits.startswith("00")  # The country is unknown, so is its plan.
    try:
        number = phonenumbers.parse(value, "US")
    except phonenumbers.NumberParseException:
        return False
    return phonenumbers.is_possible_number(number) if labelled else phonenumbers.is_valid_number(number)


# Numbers are matched in a lookahead, so that a rejected candidate hides none that starts inside it.
PERSONAL_RULES = (
    Rule(
        "email",
        r"@(?P<domain>(?:[A-Za-z0-9][A-Za-z0-9-]{0,62}+\.){1,8}(?:[a-z]{2,24}+|[A-Z]{2,24}+|Com))(?![A-Za-z0-9_])",
        ("@",),
        _email,
    ),
    Rule(
        "iban",
        rf"(?a)(?=[A-Za-z]{{2}}\d\d){_ALONE}(?=(?P<value>\w{{4}}"
        rf"(?:[A-Za-z0-9]{{11,30}}+|(?: [A-Za-z0-9]{{4}}){{2,7}}(?: [A-Za-z0-9]{{1,3}})?)){_ENDS})",
        judge=_iban,
    ),
    Rule(
        "card",
        rf"(?a)(?=[2-6]\d{{3}}){_ALONE}(?=(?P<value>\d{{13,19}}+"
        rf"|\d{{4}}(?P<gap>[ -])(?:\d{{4}}(?P=gap)\d{{4}}(?P=gap)\d{{4}}(?:(?P=gap)\d{{3}})?|\d{{6}}(?P=gap)\d{{4,5}})"
        rf"){_ENDS})",
        judge=_card,
    ),
    Rule(
        "phone",
        rf"(?a)(?=[+(\d](?:[ ().-]{{0,2}}\d){{6}}){_ALONE}(?<!\+)"
        rf"(?=(?P<value>\+?\(?\d{{1,15}}+(?:(?:[ .-]| ?\(|\)[ .-]?)\d{{1,10}}+){{0,6}}){_ENDS})",
        judge=_phone,
    ),
)
