import json
import random
import string

import pytest

from ctxhealth.text.secrets.patterns import SHAPE_RULES
from ctxhealth.text.secrets.rule import Rule
from ctxhealth.text.secrets.scanner import Scanner, Secret, find_secrets

ALNUM = string.ascii_letters + string.digits
HEX = "0123456789abcdef"


def noise(length, alphabet=ALNUM, seed=0):
    """Keys are made at run time, so that nothing in the repository looks like a live credential."""
    return "".join(random.Random(f"{length}/{seed}").choices(alphabet, k=length))


def values(text):
    return [text[secret.start : secret.end] for secret in find_secrets(text)]


def pem(label="RSA PRIVATE KEY", headers=()):
    lines = [noise(64, ALNUM + "+/", seed) for seed in range(6)]
    return "\n".join([f"-----BEGIN {label}-----", *headers, *lines, noise(10) + "==", f"-----END {label}-----"])


KEY = noise(32)
PASSWORD = noise(5) + "7!q"
TOKENS = [
    ("anthropic_key", "sk-ant-" + "api03-" + noise(95, ALNUM + "_-")),
    ("openrouter_key", "sk-or-v1-" + noise(64, HEX)),
    ("langfuse_key", "sk-lf-" + noise(36, HEX)),
    ("openai_key", "sk-proj-" + noise(156, ALNUM + "_-")),
    ("openai_key", "sk-svcacct-" + noise(120)),
    ("openai_key", "sk-" + noise(48)),
    ("api_key", "sk-" + noise(32, HEX)),
    ("google_api_key", "AIza" + noise(35)),
    ("google_oauth_secret", "GOCSPX-" + noise(28)),
    ("google_oauth_token", "ya29." + noise(120)),
    ("groq_key", "gsk_" + noise(52)),
    ("xai_key", "xai-" + noise(80)),
    ("huggingface_token", "hf_" + noise(34, string.ascii_letters)),
    ("langsmith_key", "lsv2_pt_" + noise(32, HEX) + "_" + noise(10, HEX)),
    ("perplexity_key", "pplx-" + noise(48)),
    ("replicate_token", "r8_" + noise(37)),
    ("cerebras_key", "csk-" + noise(48)),
    ("nvidia_key", "nvapi-" + noise(64)),
    ("pinecone_key", "pcsk_" + noise(70)),
    ("tavily_key", "tvly-" + noise(32)),
    ("aws_access_key_id", "AKIA" + noise(16, string.ascii_uppercase + "234567")),
    ("aws_bedrock_key", "ABSK" + noise(128)),
    ("digitalocean_token", "dop_v1_" + noise(64, HEX)),
    ("databricks_token", "dapi" + noise(32, HEX)),
    ("vault_token", "hvs." + noise(90)),
    ("github_token", "ghp_" + noise(36)),
    ("github_token", "github_pat_" + noise(22) + "_" + noise(59)),
    ("gitlab_token", "glpat-" + noise(20)),
    ("slack_token", "xoxb-" + noise(12, string.digits) + "-" + noise(24)),
    ("stripe_key", "sk_live_" + noise(24)),
    ("webhook_secret", "whsec_" + noise(32)),
    ("npm_token", "npm_" + noise(36)),
    ("pypi_token", "pypi-Ag" + noise(150)),
    ("docker_token", "dckr_pat_" + noise(27)),
    ("sendgrid_key", "SG." + noise(22) + "." + noise(43)),
    ("supabase_key", "sbp_" + noise(40, HEX)),
    ("shopify_token", "shpat_" + noise(32, HEX)),
    ("notion_token", "ntn_" + noise(46)),
    ("linear_key", "lin_api_" + noise(40)),
    ("atlassian_token", "ATATT3" + noise(180)),
    ("grafana_token", "glsa_" + noise(41)),
    ("age_key", "AGE-SECRET-KEY-1" + noise(58, string.ascii_uppercase + string.digits)),
    ("jwt", "eyJ" + noise(33) + ".eyJ" + noise(60) + "." + noise(43)),
    ("private_key", pem()),
]


@pytest.mark.parametrize(("kind", "token"), TOKENS, ids=[kind for kind, _ in TOKENS])
@pytest.mark.parametrize(
    "frame", ["@", "Use @.", "API_KEY=@\n", '{"out": "one\\n@"}', "İ\ud800 (@)", "${K:-@}", "\x1b[32m@\x1b[0m"]
)
def test_a_vendor_token_is_found_and_named_wherever_it_stands(kind, token, frame):
    start = frame.index("@")
    assert find_secrets(frame.replace("@", token)) == [Secret(kind, start, start + len(token), False)]


def test_every_shape_has_an_example_above():
    assert {rule.kind for rule in SHAPE_RULES} == {kind for kind, _ in TOKENS}


PASSWORD_FRAMES = [
    "DB_PASSWORD=§",
    "export PGPASSWORD='§' && psql",
    "SMTP_PASS=§\nPORT=25",
    "db:\n  password: §\n  port: 5432",
    "password = §",
    '{"user": "a", "password": "§"}',
    "connect(user='a', passwd='§')",
    'config["password"] = "§"',
    'password: str = "§"',
    'dbPassword := "§"',
    "'password' => '§',",
    "<password>§</password>",
    "**Password:** §",
    "- name: DB_PASSWORD\n  value: §",
    '{"name": "DB_PASSWORD", "value": "§"}',
    '{"password": "§',
    "Server=db;Uid=sa;Pwd=§;Encrypt=true",
    "postgresql://app:§@db.internal:5432/app",
    "redis://:§@cache",
    "login?user=a&password=§&next=home",
    "tool --password § --verbose",
    "tool --db-password=§",
    '["tool", "--password", "§"]',
    "curl -s -u admin:§ localhost",
    "mysql -u root -p§ shop",
    "sshpass -p § ssh box",
    "CREATE USER a IDENTIFIED BY '§';",
    "my password is §",
    "The password for the staging database is §.",
    "Change my password to §, please",
    "Log in with password § and look around",
]
KEY_FRAMES = [
    "api_key=§",
    "SERVICE_KEY=§",
    "client_secret: §",
    'const accessToken = "§";',
    '{"token": "§"}',
    "X-Api-Key: §",
    "Authorization: Bearer §",
    "authorization: Basic §",
    "Authorization: §",
    "headers = {'Authorization': 'Token §'}",
    "send it as Bearer §.",
    "Cookie: theme=dark; sessionid=§; lang=en",
    "Set-Cookie: id=§; Path=/; HttpOnly",
    "https://maps.example.com/v1?key=§&q=x",
    "https://a.example.com/c?sv=2022-11-02&sig=§",
    "https://a.example.com/o?X-Amz-Signature=§",
    "https://§@git.example.com/repo.git",
    "https://hooks.slack.com/services/§",
    "https://discord.com/api/webhooks/§",
    "AccountName=a;AccountKey=§;EndpointSuffix=example.net",
    "deploy --token §",
    "Here is my API key: §",
    "the API key is §",
]


@pytest.mark.parametrize(
    ("frame", "value"), [(frame, PASSWORD) for frame in PASSWORD_FRAMES] + [(frame, KEY) for frame in KEY_FRAMES]
)
@pytest.mark.parametrize("nesting", range(3))
def test_context_reveals_a_value_even_inside_json_strings(frame, value, nesting):
    text = frame.replace("§", value)
    for _ in range(nesting):
        text = json.dumps({"content": "first line\n" + text})
    assert [(text[secret.start : secret.end], secret.weak) for secret in find_secrets(text)] == [(value, False)]


def test_an_aws_secret_is_found_by_its_name_or_beside_its_id():
    key_id, secret = "AKIA" + noise(16, string.ascii_uppercase), noise(40, ALNUM + "+/")
    assert [found.kind for found in find_secrets(f"aws_secret_access_key = {secret}")] == ["aws_secret_key"]
    assert values(f"{key_id},{secret}") == [key_id, secret]


@pytest.mark.parametrize("password", ['a"b9!Zq', "a&b;c9!Z", "correct horse battery staple", "pä55wörd!X"])
def test_a_quoted_password_is_taken_whole(password):
    assert values(json.dumps({"password": password})) == [json.dumps(password)[1:-1]]


def test_a_url_password_may_hold_an_at_sign():
    assert values(f"amqp://app:a@{PASSWORD}@queue/") == [f"a@{PASSWORD}"]


@pytest.mark.parametrize("headers", [(), ("Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC," + noise(32, HEX), "")])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\\n", "\\\\n", "\n    "])
@pytest.mark.parametrize("cut", [None, -60])
def test_a_private_key_is_found_escaped_indented_or_cut_short(headers, newline, cut):
    key = pem(headers=headers)[:cut].replace("\n", newline)
    assert values(f"Here:\n{key}\nThat was the file.") == [key]


@pytest.mark.parametrize(
    "text",
    [
        "password=hunter2",
        "POSTGRES_PASSWORD=postgres",
        "password: letmein",
        "create_user(password='secret')",
        "api_key = 'your-api-key-here'",
        "my password is 4821",
        "sk-" + "x" * 48,
        "AKIA" + noise(9, string.ascii_uppercase) + "EXAMPLE",
        "sk_test_" + noise(24),
        "postgres://user:pass@localhost/db",
    ],
)
def test_examples_and_guessable_values_are_weak(text):
    assert [secret.weak for secret in find_secrets(text)] == [True]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Flight UA1234 leaves on 2024-05-20.",
        "commit " + noise(40, HEX),
        "-".join(noise(length, HEX) for length in (8, 4, 4, 4, 12)),
        json.dumps({"tool_call_id": "call_" + noise(24), "key": KEY}),
        json.dumps({"nextPageToken": KEY, "next_token": KEY, "cursor": KEY, "ContinuationToken": KEY}),
        f"list?page_token={KEY}",
        f"public_key={KEY} idempotency_key={KEY} cache_key={KEY}",
        "max_tokens=4096, input_tokens: 1234567, token_count=12345678",
        'password = request.form["password"]',
        "password = getpass()",
        "password=self.password",
        "login(password=password1)",
        "def login(token: str, password: Optional[str] = None):",
        "password: string;",
        "Client(api_key=api_key)",
        'api_key = os.environ["OPENAI_API_KEY"]',
        "apiKey: process.env.OPENAI_API_KEY,",
        "password: ${DB_PASSWORD}",
        "PASSWORD=$DB_PASSWORD",
        "token: ${{ secrets.DEPLOY_TOKEN }}",
        "api_key=<your-key>",
        'password = ""',
        '{"password": "", "user": "someone"}',
        '{"password": null, "secret": true}',
        "password: ********",
        'print("password: " + password + "!")',
        'input("Password: ").strip("x")',
        "if password == other1:",
        '{"password": "Enter your password"}',
        '{"password": {"type": "string"}}',
        'f"Authorization: Bearer {token}"',
        "Bearer authentication is required.",
        "The password is incorrect. The password is case-sensitive. The token is expired.",
        "--password PASSWORD  the account's password",
        "PWD=/home/someone/project",
        "eos_token='<|endoftext|>' token = 'identifier'",
        "http://localhost:8080?email=someone@example.com",
        "ssh://git@example.com:22/repo.git",
        "task-management-system-for-everyone sk-toggleable-label-arrow-container",
        pem("PUBLIC KEY"),
        pem("CERTIFICATE"),
        "ssh-ed25519 AAAA" + noise(64),
        'line.startswith("-----BEGIN ' + 'PRIVATE KEY-----") or line == "-----END PRIVATE KEY-----"',
        "password=[secret:credential:1a2b] [secret:github_token:0f3c]",
    ],
    ids=lambda text: text[:40],
)
def test_what_only_resembles_a_secret_is_left_alone(text):
    assert find_secrets(text) == []


def test_a_literal_inside_rejected_code_is_still_found():
    assert values(f'token=load(token="{KEY}")') == [KEY]


def test_overlapping_finds_become_one_span_in_text_order():
    token = "ghp_" + noise(36)
    assert values(f'password="x!{token}" then {token} then api_key={KEY}') == [f"x!{token}", token, KEY]


@pytest.mark.parametrize(
    "unit", ["password=", 'password="', "key=a(", "eyJ", "-eyJ", "-----BEGIN", "a://", "a://b:", "sk-", " ", '"', "\\"]
)
def test_a_secret_is_found_after_a_flood_of_near_misses(unit):
    assert values(unit * (200_000 // len(unit)) + f"\napi_key={KEY}")[-1] == KEY


def test_another_rule_set_runs_through_the_same_scanner():
    def only_even(match):
        return [(*match.span(), True)] if int(match[0][-1]) % 2 == 0 else []

    scanner = Scanner([Rule("badge", r"(?i)badge (?P<value>\d+)", ("badge",)), Rule("room", r"R\d+", judge=only_even)])
    assert scanner.find("R11 R12 BADGE 77") == [Secret("room", 4, 7, True), Secret("badge", 14, 16, False)]
