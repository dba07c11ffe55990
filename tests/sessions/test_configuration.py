import pytest

from ctxhealth import InputError, Monitor, Settings, scan
from transcripts import exchange, found, run

TWICE = run(*(exchange("query", {}, "3 rows") for _ in range(2)))


@pytest.fixture
def configure(tmp_path, monkeypatch):
    (tmp_path / "src").mkdir()
    monkeypatch.chdir(tmp_path / "src")
    return lambda text, encoding="utf-8": (tmp_path / "pyproject.toml").write_text(text, encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_nearest_pyproject_applies_unless_settings_are_given(configure, encoding):
    configure(
        "[tool.ctxhealth]\r\nloop-repeats = 2\r\n[tool.ctxhealth.models.'house-1.5']\r\ncontext_window = 900", encoding
    )
    assert found(TWICE, "loop")
    assert scan(TWICE, model="house-1.5").context_window == 900
    assert not found(TWICE, settings=Settings())


@pytest.mark.parametrize("line", ['silence = ["loop"]', 'polling_tools = ["query"]'])
def test_silence_and_polling_tools(configure, line):
    configure(f"[tool.ctxhealth]\nloop_repeats = 2\n{line}")
    assert scan(TWICE).health_score == 100


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("loop_repeat = 2", "unknown setting 'loop_repeat'"),
        ("loop_repeats = 'two'", "loop_repeats: expected a number"),
        ("waste_share = 25", "from 0.01 to 1"),
        ("silence = 'loop'", "expected a list"),
        ("models = 3", "expected a table"),
        ("models.house.input_price = 1", "models.house"),
        ("loop_repeats =", "line 2"),
    ],
)
def test_a_mistake_names_the_file_but_does_not_stop_an_agent(configure, own_faults, text, complaint):
    configure(f"[tool.ctxhealth]\n{text}\n")
    with pytest.raises(InputError, match=f"pyproject.toml: .*{complaint}"):
        scan(TWICE)
    Monitor()
    assert own_faults.pop("the default settings are used") == 1


def test_a_broken_file_that_is_not_about_us_is_ignored(configure):
    configure("[project")
    assert scan(TWICE).health_score == 100
