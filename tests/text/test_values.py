import pytest

from ctxhealth.text.values import values_in


@pytest.mark.parametrize("word", ["7:30-9:00", "10:15am-11:45am", "100x100mm", "1920x1080", "20x30x40cm"])
def test_what_anyone_can_write_is_no_identifier(word):
    assert [value.text for value in values_in(f"Order BK-48213 is for {word}.")] == ["BK-48213"]


def test_escaped_punctuation_is_no_part_of_a_value():
    assert [value.text for value in values_in(r"We\u2019re on \u201cBK-48213\u201d now")] == ["BK-48213"]
