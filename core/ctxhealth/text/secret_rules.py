"""What counts as a secret: the rules, and the judgements of names and values that they share.

Every pattern must keep the scan linear: it may read far only if it then matches, or if it stops before the next place
where it could start. Possessive quantifiers go on single characters only, as early 3.11 releases mishandle them on
groups.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, lru_cache

LONG_WORD = 20  # The shortest vendor token, an AWS key id, has this many characters.
MAX_NAME = 64  # Longer than any variable or header name in ordinary use.
MIN_PASSWORD = 4  # A PIN; anything shorter is nearly always a variable or a stand-in.
MIN_STRONG_PASSWORD = 7  # Below this, even a mixed password falls to brute force at once.
MIN_KEY = 6  # For a value whose name leaves no doubt, such as `api_key`.
MIN_RANDOM = 16  # Below this, chance cannot be told from abbreviations; no service issues shorter keys.
MIN_DISTINCT = 7  # Random hex of the shortest length almost always has this many different characters.
MAX_WORD_SHARE = 0.7  # Identifiers are nearly all syllables; random strings are about a quarter.
MIN_PEM_SHARE = 0.4  # Of a key block, the part that is base64 even with indents and line numbers.
MIN_KEY_BLOCK = 60  # The smallest real private key, Ed25519, is 64 characters of base64.
SAMPLE_CHARS = 256  # Enough of a value to judge it by.

Span = tuple[int, int, bool]  # start, end, weak
Judge = Callable[[re.Match[str]], Iterable[Span]]


def _value_span(match: re.Match[str]) -> tuple[int, int]:
    return match.span("value" if "value" in match.re.groupindex else 0)


def accept(match: re.Match[str]) -> Iterator[Span]:
    """Take the group named `value`, or else the whole match."""
    yield *_value_span(match), False


@dataclass(frozen=True, eq=False)
class Rule:
    """One way to recognise something sensitive.

    `anchors` are lower-case ASCII literals: the pattern is tried only where one of them starts, in any case. A rule
    without anchors is searched for everywhere, which is much slower. `in_long_word` promises that the anchor lies in a
    run of at least `LONG_WORD` letters, digits and `_-.:`, which makes the rule almost free. `judge` turns a match
    into the spans to report, if any.
    """

    kind: str
    pattern: str
    anchors: tuple[str, ...] = ()
    judge: Judge = accept
    in_long_word: bool = False

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern)


# Names


class Named(Enum):
    """What a name says of its value."""

    PASSWORD = auto()  # Any literal is a secret.
    KEY = auto()  # Any literal without spaces is.
    VAGUE = auto()  # Only a random-looking one is.
    HEADER = auto()  # It holds secrets in a syntax of its own.


_NAME_SUFFIX = r"(?:_(?:\d+|value|string|str|base|b|plain|raw|prod|production|live|dev|staging|test|old|new))*$"
# Most names end otherwise, and are dismissed without a search.
_NAME_ENDINGS = (
    *("word", "wd", "phrase", "code", "pass", "key", "token", "secret"),
    *("auth", "authorization", "cookie", "credential", "credentials"),
)
_NAMES = (
    (
        None,
        r"(?:^|_)(?:page|paging|pagination|next|prev|previous|continuation|continue|cursor|sync|delta|resume"
        r"|resumption|scroll|start|starting|end|cancel|cancellation|progress|idempotency|public|pub|publishable|site"
        r"|cache|primary|foreign|partition|sort|row|object|routing|dedup|lookup|hash|host|gpg|s_3)_?(?:token|key)$"
        r"|^oldpwd$|(?:^|_)(?:is|has|use|show|hide|require|ask|forgot)_[a-z]+$",
    ),
    (Named.PASSWORD, r"pass_?(?:word|wd|phrase|code)$|pwd$|(?:db|pg|ssh|smtp|mail|ftp|user|admin|root|auth)_?pass$"),
    (
        Named.KEY,
        r"(?:api|access|secret|private|account|auth|master|signing|encryption|subscription|license|role)_?key$"
        r"|(?:api|access|auth|refresh|bearer|session|security|private|secret|bot)_?token$|secret$",
    ),
    (Named.HEADER, r"(?:^|_)(?:authorization|cookie)$"),
    (Named.VAGUE, r"token$|_key$|(?:^|_)(?:pass|auth|credentials?)$"),
)


@lru_cache(maxsize=1024)
def classify_name(name: str) -> Named | None:
    """What a variable, field or header called `name` holds. Its last word decides: `token_count` holds no token."""
    words = "_".join(_pieces(name[-MAX_NAME:])).lower()
    words = re.sub(_NAME_SUFFIX, "", words)
    if not words.endswith(_NAME_ENDINGS):
        return None
    if name.isupper() and words.endswith("_pass"):
        return Named.PASSWORD
    return next((named for named, pattern in _NAMES if re.search(pattern, words)), None)


def _name_ending_at(text: str, end: int) -> str:
    before = text[max(0, end - MAX_NAME) : end]
    name = re.split(r"[^\w-]", before[::-1], maxsplit=1, flags=re.ASCII)[0][::-1]
    follows_escape = before.removesuffix(name).endswith("\\") and name.startswith(("n", "r", "t"))
    return name[1:] if follows_escape else name


def _classify_phrase(name: str, match: re.Match[str]) -> Named | None:
    """In a sentence, the word before is part of the name: "API key", "page token"."""
    before = _name_ending_at(match.string, max(0, match.end("name") - len(name) - 1))
    return classify_name(f"{before} {name}")


# Values

_EXAMPLE = (
    r"example|sample|dummy|fake|mock|test|your|change.?(?:me|this)|replace|placeholder|redacted|insecure|xxxx"
    r"|123456|abcdef|0{8}|ixmjm0nty3odkw"  # The last is "1234567890" as the subject of a JWT.
)
_COMMON_PASSWORD = r"p[a@][s$]{2}w|secret|admin|qwerty|letmein|welcome|hunter2|foobar|abc123"
_TEMPLATE = (
    r"^(?:<.*>?$|\[.*\]?$|\{|\(|\$[({]|\$[A-Z_][A-Z0-9_]*$|\$[a-z_][A-Za-z_]*\d?$|\$env:|%[(sdr]|%\w+%$|#\{|![A-Za-z]+$"
    r"|(?:~|\.\.?)?/[a-z_.-]+(?:/|$)|[A-Za-z]:\\|[a-z]+://|arn:|os\.environ|env:)"
    r"|\$\{|\{\{|\{[A-Za-z_][\w.]*\}|%s\b|\*{3}|\.{3}|…|•|^[\W_]*$"
)
_NOT_A_VALUE = (
    r"(?i)none|null|nil|undefined|true|false|yes|no|n/a|str|string|bytes|int|integer|number|bool|boolean|any|text"
    r"|object|optional|required|unset|empty|hidden|masked|redacted|missing|invalid|incorrect|unknown|await|lambda|self"
)
_CREDENTIAL_WORD = r"(?i)pass|pwd|secret|token|key|auth|cred"
_EXPRESSION = r"[*&@:!]{0,2}[A-Za-z_$][\w$]*+(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*+){0,9}(?:[(\[<=].*)?"


def _pieces(text: str) -> list[str]:
    return re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+", text)


def _is_wordy(value: str) -> bool:
    pieces = _pieces(value[:SAMPLE_CHARS])
    words = [piece for piece in pieces if re.fullmatch(r"(?i)(?=...)(?:[^aeiouy\d]{0,4}+[aeiouy])+\D{0,3}", piece)]
    # A year or a serial number in a name says no more than one digit would.
    return sum(map(len, words)) > MAX_WORD_SHARE * sum(1 if piece.isdigit() else len(piece) for piece in pieces)


def _looks_random(value: str) -> bool:
    return len(value) >= MIN_RANDOM and len(set(value)) >= MIN_DISTINCT and not _is_wordy(value)


def _is_example(value: str) -> bool:
    return re.search(_EXAMPLE, value[:SAMPLE_CHARS].lower()) is not None


def _is_weak_key(value: str) -> bool:
    return _is_example(value) or not _looks_random(value)


def _is_guessable(password: str) -> bool:
    """Whether a password is short, or made of plain words or digits alone."""
    classes = sum(bool(re.search(kind, password)) for kind in ("[a-z]", "[A-Z]", "[0-9]", r"[^\w\s.-]"))
    is_mixed = classes > 2 or (classes == 2 and not _is_wordy(password))
    return len(password) < MIN_STRONG_PASSWORD or not (is_mixed or _looks_random(password))


def _is_weak_password(value: str) -> bool:
    # The digits of an escape add no strength.
    value = re.sub(r"\\{1,8}u[0-9a-f]{4}|%[0-9A-F]{2}", "_", value[:SAMPLE_CHARS])
    return _is_guessable(value) or _is_example(value) or re.search(_COMMON_PASSWORD, value.lower()) is not None


def _stands_in(value: str) -> bool:
    """Whether this is a reference, a blank or a type where a secret would go."""
    sample = value[:SAMPLE_CHARS]
    return bool(re.search(_TEMPLATE, sample) or re.fullmatch(_NOT_A_VALUE, sample))


def _is_sentence(value: str) -> bool:
    """Tell a label or a description from a passphrase."""
    return " " in value and bool(
        not value[0].islower()
        or re.search(_CREDENTIAL_WORD, value)
        or re.search(r"\b(?:the|an?|of|to|for|is|be|not|or|in)\b", value)
    )


def _graded(named: Named | None, match: re.Match[str], group: str) -> Iterator[Span]:
    """The group's span, if its text is a plausible value for such a name."""
    value = match[group]
    if _stands_in(value):
        return
    if named is Named.PASSWORD:
        if len(value) >= MIN_PASSWORD and not _is_sentence(value):
            yield *match.span(group), _is_weak_password(value)
    elif " " in value or len(value) < MIN_KEY:
        return
    elif named is Named.KEY:
        if not re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", value):  # The name of a variable that holds it.
            yield *match.span(group), _is_weak_key(value) and _is_weak_password(value)
    elif named is Named.VAGUE and _looks_random(value) and re.fullmatch(r"(?=.*[A-Za-z])[\w.~+/=%:|-]+", value):
        yield *match.span(group), _is_example(value)


def _is_code(name: str, match: re.Match[str]) -> bool:
    """Whether an unquoted value is an expression or a word of a sentence, rather than a literal."""
    value, sign = match["bare"][:SAMPLE_CHARS], match["sign"]
    after = match.string[match.end() : match.end() + 8]
    if not re.fullmatch(_EXPRESSION, value):
        return False
    if _looks_random(re.split(r"[(\[<]", value)[0]):
        return False
    if not value.isidentifier():
        return _is_wordy(value) or after.startswith((")", "]", '"', "'", "\\"))
    if name.isupper() and sign == "=":
        return value.isupper() and "_" in value
    in_statement = (sign.strip() != ":" and sign != "=") or after.startswith((",", ")"))
    refers = re.search(_CREDENTIAL_WORD, value) is not None
    if re.search(r"\d", value):
        return in_statement and (refers or "_" in value or len(value) < MIN_KEY)
    if sign == "=":
        return in_statement or refers or "_" in value
    ends_line = re.match(r"[ \t]*(?:$|[\r\n#]|\\+[nr])", after) is not None
    return in_statement or not ends_line or (not name.isupper() and (refers or "_" in value or not value.islower()))


# Judges


def _token(match: re.Match[str]) -> Iterator[Span]:
    start, end = _value_span(match)
    yield start, end, _is_weak_key(match.string[start:end])


def _random_token(match: re.Match[str]) -> Iterator[Span]:
    """For a prefix or a place that ordinary identifiers share."""
    start, end = _value_span(match)
    value = match.string[start:end]
    if _looks_random(value) and re.search("[A-Za-z]", value):
        yield start, end, _is_example(value)


def _assigned(match: re.Match[str]) -> Iterator[Span]:
    name = _name_ending_at(match.string, match.end("name"))
    named = classify_name(name)
    if name.lower() == "key" and _classify_phrase(name, match) is Named.KEY:
        named = Named.KEY
    if named is None:
        return
    if match["quoted"]:
        yield from _graded(named, match, "quoted")
    elif name.startswith("--") or match["unclosed"] or not _is_code(name, match):
        yield from _graded(named, match, "bare")


def _flag_or_prose(match: re.Match[str]) -> Iterator[Span]:
    name = _name_ending_at(match.string, match.end("name"))
    is_flag = name.startswith("--") and not match["verb"]
    named = _classify_phrase(name, match) if name.lower() in ("key", "token") else classify_name(name)
    if named is None or (not is_flag and (match["listed"] or name.lower() == "pass")):
        return
    group = "quoted" if match["quoted"] else "bare"
    value = match[group]
    if is_flag:
        # Help text goes on after a flag with a metavariable or a sentence.
        plausible = not re.fullmatch(r"-.*|[A-Z_]+|[A-Z][a-z]+|(?:flag|option|argument|parameter|with|from)s?", value)
    elif named is not Named.PASSWORD:
        plausible = _looks_random(value) and not re.search(r"[(\[]", value)
    elif match["verb"]:
        is_literal = group == "quoted" and not match["quote"].endswith("`")
        plausible = is_literal or (value.isdigit() or _is_password_like(value))
    else:
        plausible = _is_password_like(value) and not _is_guessable(value)
    if plausible:
        yield from _graded(named, match, group)


def _is_password_like(word: str) -> bool:
    """Whether a word of a sentence is neither English, nor a date, nor code."""
    if re.search(r"^[\w.]+[(\[=]|^\d+-[a-z]+$|^[A-Z]+-\d+$|@\w+\.[a-z]+$", word) or not re.search("[A-Za-z]", word):
        return False
    return bool(re.search(r"\d|[!@#$%^&*]\w", word)) or _looks_random(word)


def _password(match: re.Match[str]) -> Iterator[Span]:
    return _graded(Named.PASSWORD, match, "value")


def _credentials(match: re.Match[str]) -> Iterator[Span]:
    """What follows an authentication scheme, unless it is the next word of a sentence or a variable."""
    value = match["value"]
    is_basic = re.search(r"(?i)basic $", match.string[match.start() : match.start("value")]) and not value.islower()
    if _looks_random(value) or (re.search(r"\d", value) and re.search("[A-Za-z]", value)):
        yield *match.span("value"), _is_weak_key(value)
    elif is_basic and not value.istitle() and not value.isupper():
        yield *match.span("value"), True


def _cookies(match: re.Match[str]) -> Iterator[Span]:
    pairs = re.compile(r"(?P<name>[\w.-]{1,128}+)=(?P<value>[^;]*+)")
    for pair in pairs.finditer(match.string, *match.span("pairs")):
        if pair["name"].lower() not in ("domain", "path", "expires"):
            is_session = re.search(r"(?i)sess|sid$|auth|token|jwt", pair["name"])
            yield from _graded(Named.KEY if is_session else Named.VAGUE, pair, "value")


def _key_block(match: re.Match[str]) -> Iterator[Span]:
    """Code that only mentions the BEGIN and END lines has little base64 between them."""
    body = match["body"]
    encoded = sum(map(len, re.findall(r"[A-Za-z0-9+/]{16,}", body)))
    if encoded > MIN_PEM_SHARE * len(body):
        yield *match.span(), encoded < MIN_KEY_BLOCK or len(set(body)) < MIN_RANDOM


# Patterns

# A token starts a word. An escape, a percent code or a terminal colour before it ends in a letter but is no word.
_START = (
    r"(?:(?<![A-Za-z0-9_])(?<![A-Za-z0-9_-]-)|(?<=\\[nrt])|(?<=%[0-9][0-9A-F])|(?<=\\u[0-9a-f]{4})"
    r"|(?<=[\[;][0-9]m)|(?<=[\[;][0-9]{2}m))"
)
_ALNUM = "[A-Za-z0-9]"
_URLSAFE = "[A-Za-z0-9_-]"
_BASE64 = "[A-Za-z0-9+/=]"
# Each level of JSON nesting doubles the backslashes before a quote and adds one.
_QUOTE = r"""\\{0,15}+["'`]"""
_BREAK = r"""\s"'`\\\x00-\x1f\u3000-\u303f\uff00-\uff1f"""
# An unquoted value ends before closing punctuation, the next parameter or a closing tag.
_BARE = rf"[^{_BREAK}]+?(?=[.,;:)\]}}]{{0,8}}+(?:[{_BREAK}]|$)|[&;,][\w.%-]{{1,40}}+[=:]|</)"
# In `"password=" + value` the quote closes a string, as what follows it shows.
_OPENS_STRING = r"(?![\s,;:)\]}]|[+.%][\w.]{1,40}+[+.(\[),;\s])"
_SCHEME = r"(?:(?i:bearer|basic|token) )?"
_VALUE = (
    rf"(?:[bru]?(?P<quote>{_QUOTE}){_OPENS_STRING}{_SCHEME}(?P<quoted>[^\n\"'`]|[^\n]{{2,8192}}?)(?<!\\)(?P=quote)(?!\w)"
    rf"|(?P<unclosed>{_QUOTE}{_OPENS_STRING})?{_SCHEME}(?P<bare>{_BARE}))"
)
_NAME = rf"(?P<name>[A-Za-z0-9_-]{{3,{MAX_NAME}}}+)"
_SIGN = (
    rf"(?:{_QUOTE}\]?|\*\*)?(?P<sign>"
    rf",?(?:\s|\\+n){{1,40}}(?:{_QUOTE})?value(?:{_QUOTE})?: ?|,{_QUOTE}value{_QUOTE}:"  # A name and value pair.
    r"|: ?(?:str|string|SecretStr)(?: \| None)? ?= ?"
    r"|[ \t]{0,40}+(?::=|=>|=(?!=)|:(?!:))(?:\*\*(?= ))?[ \t]{0,40}+"
    r"|>(?=[^<\s]{1,256}+</))"
)
_VERB = r"(?P<verb>(?: (?:for|of|on|to)(?: [^\s\"\\]{1,40}+){1,4}?)? (?:is|was|to|will be)(?: now| set to)?:?)?"
_ARGUMENTS = r"(?: [^\s|;]{1,200}+){0,16}? "
_CREDENTIALS = r"(?P<value>[A-Za-z0-9_~+/-][A-Za-z0-9_.~+/:|%-]{6,}[A-Za-z0-9_~+/-]=*)"
_BEGIN = r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_LINE_BREAK = r"(?:\s|\\{1,8}[nr]){1,40}"
_KEY_LINE = r"(?:[A-Za-z0-9+/=]|\\/)"


def _vendor(kind: str, prefixes: str, rest: str, judge: Judge = _token) -> Rule:
    """A token that starts with one of the space-separated prefixes."""
    starts = "|".join(map(re.escape, prefixes.split()))
    pattern = f"{_START}(?:{starts}){rest}(?!{_ALNUM})"
    return Rule(kind, pattern, tuple(prefixes.lower().split()), judge, in_long_word=True)


def _webhook(kind: str, address: str) -> Rule:
    return Rule(kind, rf"://{address}(?P<value>[A-Za-z0-9_/@-]{{20,}}+)", ("://",), _token)


# Values that show what they are wherever they stand.
SHAPE_RULES = (
    _vendor("anthropic_key", "sk-ant-", _URLSAFE + "{20,}+"),
    _vendor("openrouter_key", "sk-or-v1-", _ALNUM + "{20,}+"),
    _vendor("langfuse_key", "sk-lf-", _URLSAFE + "{20,}+"),
    _vendor("openai_key", "sk-proj- sk-svcacct- sk-admin- sk-None-", _URLSAFE + "{20,}+"),
    _vendor("openai_key", "sk-", _ALNUM + "{40,}+"),
    _vendor("google_api_key", "AIza", _URLSAFE + "{30,}+"),
    _vendor("google_oauth_secret", "GOCSPX-", _URLSAFE + "{20,}+"),
    _vendor("google_oauth_token", "ya29.", rf"(?:[a-z]\.)?{_URLSAFE}{{20,}}+"),
    _vendor("groq_key", "gsk_", _ALNUM + "{32,}+"),
    _vendor("xai_key", "xai-", _ALNUM + "{32,}+"),
    _vendor("huggingface_token", "hf_", _ALNUM + "{30,}+"),
    _vendor("langsmith_key", "lsv2_pt_ lsv2_sk_ ls__", "[A-Za-z0-9_]{30,}+"),
    _vendor("perplexity_key", "pplx-", _ALNUM + "{32,}+"),
    _vendor("replicate_token", "r8_", _ALNUM + "{32,}+"),
    _vendor("cerebras_key", "csk-", _ALNUM + "{32,}+"),
    _vendor("nvidia_key", "nvapi-", _URLSAFE + "{32,}+"),
    _vendor("pinecone_key", "pcsk_", "[A-Za-z0-9_]{32,}+"),
    _vendor("tavily_key", "tvly-", _URLSAFE + "{24,}+"),
    _vendor("aws_access_key_id", "AKIA ASIA", "[A-Z0-9]{16}"),
    _vendor("aws_bedrock_key", "ABSK bedrock-api-key-", _BASE64 + "{60,}+"),
    _vendor("digitalocean_token", "dop_v1_ doo_v1_ dor_v1_", "[0-9a-f]{64}"),
    _vendor("databricks_token", "dapi", r"[0-9a-f]{32}(?:-\d)?"),
    _vendor("vault_token", "hvs. hvb.", _URLSAFE + "{24,}+", _random_token),
    _vendor("github_token", "ghp_ gho_ ghu_ ghs_ ghr_", _ALNUM + "{30,}+"),
    _vendor("github_token", "github_pat_", "[A-Za-z0-9_]{40,}+"),
    _vendor("gitlab_token", "glpat- glrt- gldt- glptt-", _URLSAFE + r"{20,}+(?:\.[0-9a-z]{2}\.[0-9a-z]{9})?"),
    _vendor("slack_token", "xoxb- xoxp- xoxa- xoxc- xoxe- xoxr- xoxs- xapp-", r"\d[A-Za-z0-9-]{18,}+"),
    _vendor("stripe_key", "sk_live_ sk_test_ rk_live_ rk_test_", _ALNUM + "{16,}+"),
    _vendor("webhook_secret", "whsec_", _BASE64 + "{24,}+"),
    _vendor("npm_token", "npm_", _ALNUM + "{36,}+"),
    _vendor("pypi_token", "pypi-Ag", _URLSAFE + "{40,}+"),
    _vendor("docker_token", "dckr_pat_", _URLSAFE + "{20,}+"),
    _vendor("sendgrid_key", "SG.", rf"{_URLSAFE}{{20,24}}+\.{_URLSAFE}{{32,}}+"),
    _vendor("supabase_key", "sbp_ sb_secret_", _URLSAFE + "{24,}+", _random_token),
    _vendor("shopify_token", "shpat_ shpss_ shpca_ shppa_", _ALNUM + "{32,}+"),
    _vendor("notion_token", "ntn_", _ALNUM + "{40,}+"),
    _vendor("linear_key", "lin_api_", _ALNUM + "{32,}+"),
    _vendor("atlassian_token", "ATATT3", "[A-Za-z0-9_=-]{40,}+"),
    _vendor("grafana_token", "glsa_", "[A-Za-z0-9_]{32,}+"),
    _vendor("age_key", "AGE-SECRET-KEY-1", "[A-Z0-9]{50,}+"),
    _vendor("jwt", "eyJ", rf"{_URLSAFE}{{10,}}+\.{_URLSAFE}{{8,}}+(?:\.{_URLSAFE}++){{1,3}}"),
    _vendor("api_key", "sk-", _URLSAFE + "{20,}+", _random_token),
    Rule(
        "private_key",
        _BEGIN + r"(?P<body>[^-]*+(?:-(?!----)[^-]*+){0,200})-{5,6}END [A-Z0-9 ]{0,40}-----",
        ("-----begin",),
        _key_block,
    ),
    # A key that was cut short: its headers, its full lines, and what is left of the last one.
    Rule(
        "private_key",
        rf"{_BEGIN}(?:{_LINE_BREAK}[A-Za-z-]{{4,12}}: [^\n\\\"]{{1,80}}+){{0,3}}"
        rf"(?P<body>(?:(?:{_LINE_BREAK}(?:\d{{1,6}}[\t:|] ?)?)?{_KEY_LINE}{{16}}{_BASE64}*+){{1,400}}"
        rf"(?:(?:\r?\n|\\{{1,8}}n){_BASE64}{{1,15}}+(?![^\n\\\".…]))?)",
        ("-----begin",),
        _key_block,
    ),
)

_KINDS_BY_NAME = {
    "password": ("pass", "pwd"),
    "api_key": ("key",),
    "token": ("token",),
    "credential": ("secret", "auth", "credential"),
}

# Values that are secrets because of what stands around them.
CONTEXT_RULES = (
    Rule(
        "aws_secret_key",
        rf"(?i:secret[_ ]?access[_ ]?key){_SIGN}(?:{_QUOTE})?(?P<value>[A-Za-z0-9+/]{{40}})(?!{_BASE64})",
        ("secret",),
        _token,
    ),
    # The console's download, and people, put the secret straight after the id.
    Rule(
        "aws_secret_key",
        rf"AKIA[A-Z0-9]{{16}}[\s,:;|\"']{{1,8}}+(?P<value>[A-Za-z0-9+/]{{40}})(?!{_BASE64})",
        ("akia",),
        _random_token,
        in_long_word=True,
    ),
    Rule("azure_key", rf"Key(?:(?<=AccountKey)|(?<=SharedAccessKey))=(?P<value>{_BASE64}{{20,}}+)", ("key",), _token),
    Rule("telegram_token", rf"(?<=\d{{8}}):(?P<value>AA{_URLSAFE}{{32,}}+)", (":aa",), _token, in_long_word=True),
    _webhook("slack_webhook", r"hooks\.slack\.com/(?:services|workflows|triggers)/"),
    _webhook("discord_webhook", r"(?:\w{1,8}\.)?discord(?:app)?\.com/api/webhooks/"),
    _webhook("teams_webhook", r"[\w-]{1,63}\.webhook\.office\.com/webhookb2/"),
    _webhook("zapier_webhook", r"hooks\.zapier\.com/hooks/"),
    Rule(
        "url_password",
        rf"://[^{_BREAK}/:\[]{{0,128}}+:(?!\d{{1,5}}[?#,;|])(?P<value>[^{_BREAK}/]{{1,256}})@(?=[\w\[/$<{{])",
        ("://",),
        _password,
    ),
    Rule("url_token", rf"://(?P<value>{_URLSAFE}{{16,256}}+):?@", ("://",), _random_token),
    Rule(
        "url_token",
        r"(?:(?<=[?&])|(?<=&amp;)|(?<=\\u0026)|(?<=Amz-)|(?<=Goog-)|(?<=Signature ))(?i:key|sig|signature)="
        r"(?P<value>[A-Za-z0-9_%+/=-]{16,}+)",
        ("key", "sig"),
        _random_token,
    ),
    Rule(
        "authorization",
        rf"(?i:authorization)(?:{_QUOTE}\]?)?[ \t]{{0,8}}+[:=,][ \t\[]{{0,8}}+(?:{_QUOTE})?"
        rf"(?:[A-Za-z-]{{3,16}}+ )?{_CREDENTIALS}",
        ("auth",),
        _credentials,
    ),
    Rule("authorization", rf"(?i:bearer) {_CREDENTIALS}", ("bearer",), _credentials),
    Rule(
        "cookie",
        rf"(?i:cookie)(?:{_QUOTE}\]?)?[ :=\[]{{1,8}}+(?:{_QUOTE})?"
        rf"(?P<pairs>(?:[\w.-]{{1,128}}+=[^{_BREAK};,]*+(?:; ?)?){{1,100}})",
        ("cookie",),
        _cookies,
    ),
    Rule(
        "password",
        rf"curl{_ARGUMENTS}(?:-u|--user)[ =]?(?:{_QUOTE})?[^{_BREAK}:]{{1,128}}+:(?P<value>[^{_BREAK}]{{1,256}}+)",
        ("curl",),
        _password,
    ),
    Rule(
        "password",
        rf"(?:mysql\w{{0,8}}{_ARGUMENTS}-p|(?<=ssh)pass -p ?)(?:{_QUOTE})?(?P<value>[^{_BREAK}]{{1,256}}+)",
        ("mysql", "pass"),
        _password,
    ),
    Rule(
        "password",
        r"(?:IDENTIFIED BY|identified by|PASSWORD) '(?P<value>[^\s'\"]{1,256}+)'",
        ("identified by", "pass"),
        _password,
    ),
    *(Rule(kind, _NAME + _SIGN + _VALUE, anchors, _assigned) for kind, anchors in _KINDS_BY_NAME.items()),
    *(
        Rule(kind, rf"{_NAME}(?:(?P<listed>{_QUOTE}, ?(?={_QUOTE}))|{_VERB} ){_VALUE}", anchors, _flag_or_prose)
        for kind, anchors in _KINDS_BY_NAME.items()
    ),
)

RULES = SHAPE_RULES + CONTEXT_RULES
