"""The built-in rules.

Every pattern must keep the scan linear: it may read far only if it then matches, or if it stops before the next place
where it could start. Possessive quantifiers go on single characters only, as early 3.11 releases mishandle them on
groups.
"""

from __future__ import annotations

import re

from ctxhealth.text.secrets.judges import (
    assigned_value,
    cookie_values,
    flag_or_prose,
    given_password,
    key_block,
    random_token,
    scheme_credentials,
    shaped_token,
)
from ctxhealth.text.secrets.names import MAX_NAME
from ctxhealth.text.secrets.rule import Judge, Rule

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


def _vendor(kind: str, prefixes: str, rest: str, judge: Judge = shaped_token) -> Rule:
    """A token that starts with one of the space-separated prefixes."""
    starts = "|".join(map(re.escape, prefixes.split()))
    pattern = f"{_START}(?:{starts}){rest}(?!{_ALNUM})"
    return Rule(kind, pattern, tuple(prefixes.lower().split()), judge, in_long_word=True)


def _webhook(kind: str, address: str) -> Rule:
    return Rule(kind, rf"://{address}(?P<value>[A-Za-z0-9_/@-]{{20,}}+)", ("://",), shaped_token)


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
    _vendor("vault_token", "hvs. hvb.", _URLSAFE + "{24,}+", random_token),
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
    _vendor("supabase_key", "sbp_ sb_secret_", _URLSAFE + "{24,}+", random_token),
    _vendor("shopify_token", "shpat_ shpss_ shpca_ shppa_", _ALNUM + "{32,}+"),
    _vendor("notion_token", "ntn_", _ALNUM + "{40,}+"),
    _vendor("linear_key", "lin_api_", _ALNUM + "{32,}+"),
    _vendor("atlassian_token", "ATATT3", "[A-Za-z0-9_=-]{40,}+"),
    _vendor("grafana_token", "glsa_", "[A-Za-z0-9_]{32,}+"),
    _vendor("age_key", "AGE-SECRET-KEY-1", "[A-Z0-9]{50,}+"),
    _vendor("jwt", "eyJ", rf"{_URLSAFE}{{10,}}+\.{_URLSAFE}{{8,}}+(?:\.{_URLSAFE}++){{1,3}}"),
    _vendor("api_key", "sk-", _URLSAFE + "{20,}+", random_token),
    Rule(
        "private_key",
        _BEGIN + r"(?P<body>[^-]*+(?:-(?!----)[^-]*+){0,200})-{5,6}END [A-Z0-9 ]{0,40}-----",
        ("-----begin",),
        key_block,
    ),
    # A key that was cut short: its headers, its full lines, and what is left of the last one.
    Rule(
        "private_key",
        rf"{_BEGIN}(?:{_LINE_BREAK}[A-Za-z-]{{4,12}}: [^\n\\\"]{{1,80}}+){{0,3}}"
        rf"(?P<body>(?:(?:{_LINE_BREAK}(?:\d{{1,6}}[\t:|] ?)?)?{_KEY_LINE}{{16}}{_BASE64}*+){{1,400}}"
        rf"(?:(?:\r?\n|\\{{1,8}}n){_BASE64}{{1,15}}+(?![^\n\\\".…]))?)",
        ("-----begin",),
        key_block,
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
        shaped_token,
    ),
    # The console's download, and people, put the secret straight after the id.
    Rule(
        "aws_secret_key",
        rf"AKIA[A-Z0-9]{{16}}[\s,:;|\"']{{1,8}}+(?P<value>[A-Za-z0-9+/]{{40}})(?!{_BASE64})",
        ("akia",),
        random_token,
        in_long_word=True,
    ),
    Rule(
        "azure_key",
        rf"Key(?:(?<=AccountKey)|(?<=SharedAccessKey))=(?P<value>{_BASE64}{{20,}}+)",
        ("key",),
        shaped_token,
    ),
    Rule("telegram_token", rf"(?<=\d{{8}}):(?P<value>AA{_URLSAFE}{{32,}}+)", (":aa",), shaped_token, in_long_word=True),
    _webhook("slack_webhook", r"hooks\.slack\.com/(?:services|workflows|triggers)/"),
    _webhook("discord_webhook", r"(?:\w{1,8}\.)?discord(?:app)?\.com/api/webhooks/"),
    _webhook("teams_webhook", r"[\w-]{1,63}\.webhook\.office\.com/webhookb2/"),
    _webhook("zapier_webhook", r"hooks\.zapier\.com/hooks/"),
    Rule(
        "url_password",
        rf"://[^{_BREAK}/:\[]{{0,128}}+:(?!\d{{1,5}}[?#,;|])(?P<value>[^{_BREAK}/]{{1,256}})@(?=[\w\[/$<{{])",
        ("://",),
        given_password,
    ),
    Rule("url_token", rf"://(?P<value>{_URLSAFE}{{16,256}}+):?@", ("://",), random_token),
    Rule(
        "url_token",
        r"(?:(?<=[?&])|(?<=&amp;)|(?<=\\u0026)|(?<=Amz-)|(?<=Goog-)|(?<=Signature ))(?i:key|sig|signature)="
        r"(?P<value>[A-Za-z0-9_%+/=-]{16,}+)",
        ("key", "sig"),
        random_token,
    ),
    Rule(
        "authorization",
        rf"(?i:authorization)(?:{_QUOTE}\]?)?[ \t]{{0,8}}+[:=,][ \t\[]{{0,8}}+(?:{_QUOTE})?"
        rf"(?:[A-Za-z-]{{3,16}}+ )?{_CREDENTIALS}",
        ("auth",),
        scheme_credentials,
    ),
    Rule("authorization", rf"(?i:bearer) {_CREDENTIALS}", ("bearer",), scheme_credentials),
    Rule(
        "cookie",
        rf"(?i:cookie)(?:{_QUOTE}\]?)?[ :=\[]{{1,8}}+(?:{_QUOTE})?"
        rf"(?P<pairs>(?:[\w.-]{{1,128}}+=[^{_BREAK};,]*+(?:; ?)?){{1,100}})",
        ("cookie",),
        cookie_values,
    ),
    Rule(
        "password",
        rf"curl{_ARGUMENTS}(?:-u|--user)[ =]?(?:{_QUOTE})?[^{_BREAK}:]{{1,128}}+:(?P<value>[^{_BREAK}]{{1,256}}+)",
        ("curl",),
        given_password,
    ),
    Rule(
        "password",
        rf"(?:mysql\w{{0,8}}{_ARGUMENTS}-p|(?<=ssh)pass -p ?)(?:{_QUOTE})?(?P<value>[^{_BREAK}]{{1,256}}+)",
        ("mysql", "pass"),
        given_password,
    ),
    Rule(
        "password",
        r"(?:IDENTIFIED BY|identified by|PASSWORD) '(?P<value>[^\s'\"]{1,256}+)'",
        ("identified by", "pass"),
        given_password,
    ),
    *(Rule(kind, _NAME + _SIGN + _VALUE, anchors, assigned_value) for kind, anchors in _KINDS_BY_NAME.items()),
    *(
        Rule(kind, rf"{_NAME}(?:(?P<listed>{_QUOTE}, ?(?={_QUOTE}))|{_VERB} ){_VALUE}", anchors, flag_or_prose)
        for kind, anchors in _KINDS_BY_NAME.items()
    ),
)

RULES = SHAPE_RULES + CONTEXT_RULES
