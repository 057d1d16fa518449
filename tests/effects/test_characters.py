import pytest
from hypothesis import given
from hypothesis import strategies as st

from effects.text import character_warnings, one_line, visible

ORDINARY = [
    "ls -la\n\tdone",
    "Grüße, ça va\u00a0? Привет, мир. Καλημέρα. 你好，世界\u3000です 한국어 Tiếng Việt",
    "می\u200cخواهم שלום\u200f क्\u200dष",
    "5 μs, 10 kΩ, iPhoneы, IT-отдел, пример.рф, яндекс.ru, 日本語Python",
    "❤\ufe0f 👨\u200d👩\u200d👧 👍🏽 1\ufe0f\u20e3 🏳\ufe0f\u200d🌈 🇩🇪 ℹ\ufe0f",
    "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
]
SUSPECT = [
    ("rm \u202etxt.exe", "202E", "order"),
    ("a\u200fb", "200F", "order"),
    ("ls\x1b[2K", "001B", "control"),
    ("rm x\rls", "000D", "control"),
    ("r\u200bm", "200B", "invisible"),
    ("r\u200dm", "200D", "invisible"),
    ("rm\u00a0x", "00A0", "invisible"),
    ("a \u3164 b", "3164", "invisible"),
    ("a\u2800b", "2800", "invisible"),
    ("a\ufe0f", "FE0F", "invisible"),
    ("😀\ufe0f\ufe0f", "FE0F", "invisible"),
    ("😀\U000e0101", "E0101", "invisible"),
    ("🏴\U000e0072\U000e006d\U000e007f", "E0072", "invisible"),
    ("p\u0430ypal.com", "0430", "look like"),
    ("https://\u0430\u0440\u0440\u04cf\u0435.com", "04CF", "look like"),
    ("g\u03bfogle", "03BF", "look like"),
    ("example.com\u2215x", "2215", "look like"),
]


@pytest.mark.parametrize("text", ORDINARY)
def test_other_languages_and_emoji_are_left_alone(text):
    assert (visible(text), character_warnings(text)) == (text, [])


@pytest.mark.parametrize(("text", "code", "kind"), SUSPECT)
def test_what_would_mislead_is_spelled_out_and_warned_of(text, code, kind):
    assert f"⟨U+{code}⟩" in visible(text)
    (warning,) = character_warnings(text)
    assert kind in warning
    assert f"U+{code}" in warning


def test_windows_line_ends_show_without_a_warning():
    assert (visible("a\r\n"), character_warnings("a\r\n")) == ("a⟨U+000D⟩\n", [])


@given(st.text(st.characters() | st.sampled_from("a\u0430\u200d\ufe0f\u202e😀\r\n")))
def test_any_text_can_be_shown(text):
    assert not {"\u202e", "\r", "\0"} & set(visible(text))
    assert bool(character_warnings(text)) == (visible(text) != text.replace("\r\n", "⟨U+000D⟩\n"))
    assert len(one_line(text, 20)) <= 20
