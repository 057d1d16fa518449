"""From a value and its schema to a form, and back. No call is involved."""

from html.parser import HTMLParser

import pytest
from django.template.loader import render_to_string
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals import schemas
from approvals.pages.editing.difference import difference
from approvals.pages.editing.form import Form
from common.exactjson import Number, dumps, loads

AWKWARD = [
    *"\r\n\0\t \"'<&\\⟨⟩\u202e\u200b\x85\ufeff\u2028а😀a1",
    "\r\n",
    "⟨U+0041⟩",
    "U+000D⟩",
    "</textarea>",
]
TEXT = st.lists(st.sampled_from(AWKWARD), max_size=8).map("".join) | st.text(max_size=8)
NUMBERS = st.integers() | st.sampled_from(["1.0", "1.50", "-0.0", "1E+2", "1e400", "0.1" + "0" * 30]).map(
    Number
)
NAMES = st.sampled_from("abc") | TEXT
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=12,
)
TYPES = st.sampled_from(["string", "integer", "number", "boolean", "null", "object", "array", "dict"])
SCHEMAS = st.recursive(
    VALUES | st.fixed_dictionaries({"type": TYPES | st.lists(TYPES, max_size=3)}) | st.just({"$ref": "#"}),
    lambda inner: st.fixed_dictionaries(
        {},
        optional={
            "properties": st.dictionaries(st.sampled_from("abc"), inner),
            "required": st.lists(st.sampled_from("abc")) | VALUES,
            "items": inner,
            "additionalProperties": inner,
            "anyOf": st.lists(inner, max_size=3),
            "enum": st.lists(VALUES, max_size=3),
            "default": VALUES,
        },
    ),
    max_leaves=8,
)


class Browser(HTMLParser):
    """Posts what a browser would, which is not quite what the HTML holds."""

    def __init__(self, form):
        super().__init__()
        self.form, self.posted, self.buttons, self._box = form, {}, [], None
        self.html = render_to_string("approvals/editing/form.html", {"form": form})
        self.feed(self.html.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        if tag == "input":
            self.posted[attributes["name"]] = attributes["value"]
        elif tag in ("textarea", "select"):
            self._box = attributes["name"]
        elif tag == "option" and "selected" in attributes:
            self.posted[self._box] = attributes["value"]
        elif tag == "button":
            self.buttons.append(attributes["value"])

    def handle_data(self, data):
        if self._box and self.lasttag == "textarea":
            self.posted[self._box], self._box = data.removeprefix("\n"), None

    def field(self, *path):
        return next(field for field in self.form.root.walk() if field.path == path)

    def type(self, text, *path):
        self.posted[self.field(*path).name] = text
        return self

    def send(self, do="preview"):
        posted = {name: text.replace("\n", "\r\n") for name, text in self.posted.items()}
        form, value = Form.submitted(self.form.schema, posted | {"do": do})
        after = Browser(form)
        after.value = value
        return after

    def press(self, verb, *path, alternative=""):
        do = f"{verb} {self.field(*path).name} {alternative}".strip()
        assert do in self.buttons
        return self.send(do)


def opened(value, **properties):
    return Browser(Form({"properties": properties} if properties else None, value))


@settings(max_examples=150)
@given(st.dictionaries(NAMES, VALUES, max_size=4), st.none() | SCHEMAS)
def test_an_untouched_form_gives_back_any_input_exactly(value, schema):
    page = Browser(Form(schema, value))
    for do in ("preview", "json", "form", "preview"):
        page = page.send(do)
        assert dumps(page.value) == dumps(value)
    for do in page.buttons[:4]:
        after = page.send(do)
        assert isinstance(after.value, dict) or after.form.errors


@given(TEXT, TEXT)
def test_changing_one_word_changes_nothing_around_it(before, after):
    page = opened({"text": f"{before} OLDWORD {after}"})
    shown = page.posted[page.field("text").name]
    assert not set(shown) & set("\0\r\u202e\u200b\x85\ufeff")
    assert page.type(shown.replace("OLDWORD", "new"), "text").send().value == {
        "text": f"{before} new {after}"
    }


def test_a_new_line_ends_like_the_others():
    assert opened({"a": "x\r\ny\r\n"}).type("x\nnew\ny\n", "a").send().value == {"a": "x\r\nnew\r\ny\r\n"}


@pytest.mark.parametrize(
    ("kind", "typed", "clean"),
    [
        ("number", " +12.50 ", "12.50"),
        ("number", "1 234 567", "1234567"),
        ("number", "1\u202f234,5", "1234.5"),
        ("number", "1,234.50", "1234.50"),
        ("number", "1.234,50", "1234.50"),
        ("number", "1,234,567", "1234567"),
        ("number", "0,125", "0.125"),
        ("number", "−.5", "-0.5"),
        ("number", "１２", "12"),
        ("number", "1e3", "1e3"),
        ("integer", "007", "7"),
        ("integer", "5.0", "5"),
        ("integer", "18446744073709551617", "18446744073709551617"),
    ],
)
def test_numbers_as_people_type_them(kind, typed, clean):
    assert dumps(opened({"n": 0}, n={"type": kind}).type(typed, "n").send().value["n"]) == clean


@pytest.mark.parametrize(
    ("schema", "typed", "message"),
    [
        ({"type": "number"}, "1,234", "could mean 1234 or 1.234"),
        ({"type": "number"}, "12 34", "Type a number"),
        ({"type": "number"}, "10²", "Type a number"),
        ({"type": "number"}, "NaN", "Type a number"),
        ({"type": "number"}, "1e99999", "Type a number"),
        ({"type": "integer"}, "1.5", "whole number"),
        ({"type": "integer"}, "1.000", "whole number"),
        ({"type": "array"}, "[1,\n2 3]", "line 2, column 3"),
        ({"type": "array"}, '{"a": 1, "a": 2}', "given twice"),
        ({"type": "array"}, "[NaN]", "not valid JSON"),
        ({"type": "array"}, "[" * 100_000, "nested"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_mistake_stays_in_its_box_with_a_message(schema, typed, message):
    page = opened({"n": 0, "note": "a"}, n=schema).type(typed, "n").type("b", "note").send("json")
    assert page.value is None
    assert message in page.field("n").error
    assert [page.posted[page.field(name).name] for name in ("n", "note")] == [typed, "b"]


def test_optional_and_nullable_fields():
    maybe = {"anyOf": [{"type": "integer"}, {"type": "null"}]}
    page = opened({"a": None, "b": 1, "c": 1}, a=maybe, b=maybe, c={"type": "integer"}, d={"type": "boolean"})
    assert not page.field().shows_unused
    page.type("5", "a").type("", "b").type("", "c").type("1", "d")
    assert dumps(page.send().value) == '{"a":5,"b":null,"d":true}'


def test_adding_and_removing_keeps_what_was_typed():
    line = {"properties": {"sku": {"type": "string"}, "count": {"type": "integer"}}, "required": ["sku"]}
    schema = {"$defs": {"a/line": line}, "properties": {"lines": {"items": {"$ref": "#/$defs/a~1line"}}}}
    page = Browser(Form(schema, {"extra": {}})).press("add", "lines").type("A", "lines", 0, "sku")
    assert page.field("extra").is_unknown
    page = page.press("add", "lines").type("B", "lines", 1, "sku").type("2", "lines", 1, "count")
    page = page.type("oops", "lines", 0, "count").press("remove", "lines", 0)
    page = page.type("colour", "extra").press("add", "extra")
    assert page.field("extra", "colour").has_focus
    assert page.value == {"extra": {"colour": ""}, "lines": [{"sku": "B", "count": 2}]}


def test_switching_between_alternatives_keeps_what_they_share():
    def way(kind, name):
        fields = {"kind": {"const": kind}, name: {"type": "string"}, "memo": {"type": "string"}}
        return {"properties": fields, "required": ["kind", name]}

    page = opened(
        {"to": {"kind": "card", "last4": "4242"}}, to={"oneOf": [way("bank", "iban"), way("card", "last4")]}
    )
    assert "Use kind: bank" in page.html
    page = page.type("rent", "to", "memo").press("switch", "to", alternative=0)
    assert page.value == {"to": {"kind": "bank", "iban": "", "memo": "rent"}}


DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 50} for n in range(5)} | {"d5": {}}


@pytest.mark.parametrize(
    "part",
    [
        {"$ref": "#/properties/odd"},
        {"$ref": "#/nowhere"},
        {"$ref": "#/$defs/d0"},
        {"properties": 5},
        "string",
    ],
)
def test_a_part_of_the_schema_that_cant_be_followed_is_edited_as_json(part):
    schema = {"$defs": DOUBLING, "properties": {"name": {"type": "string"}, "odd": part}}
    page = Browser(Form(schema, {"name": "a", "odd": {"b": 1}}))
    assert (page.field("name").kind, page.field("odd").kind) == ("text", "json")
    assert page.type('{"b": 2}', "odd").send().value == {"name": "a", "odd": {"b": 2}}


def test_a_schema_that_requires_itself_ends():
    page = Browser(Form({"properties": {"next": {"$ref": "#"}}, "required": ["next"]}, {}))
    assert dumps(page.press("add", "next").value).count("next") < 10


def test_a_form_never_posts_more_than_django_takes():
    page = opened({f"row{n}": {str(m): {} for m in range(100)} for n in range(100)})
    assert len(page.posted) < 900
    assert page.type("{}", "row99").send().value["row99"] == {}


def test_a_schema_cant_multiply_the_size_of_the_page():
    long = "x" * 100_000
    each = {"properties": {long: {}, "a": {"enum": [long]}}, "description": long}
    page = Browser(Form({"additionalProperties": each}, {str(n): {} for n in range(50)}))
    assert len(page.html) < 2 * len(long)


def test_a_schemas_secrets_are_not_shown():
    page = opened(
        {}, password={"type": "string", "default": "hunter2", "description": "Try password=swordfish"}
    )
    assert "Default: " in page.html
    assert "hunter2" not in page.html
    assert "swordfish" not in page.html


@pytest.mark.parametrize(
    ("format", "good", "bad"),
    [
        ("date", "2030-02-28", "2030-02-30"),
        ("date-time", "2030-02-28T10:00:00", "2030-02-28"),
        ("time", "10:00:00Z", "25:00:00"),
        ("email", "a@example.com", "a.example.com"),
    ],
)
def test_formats_are_checked_also_among_alternatives(format, good, bad):
    schema = dumps({"properties": {"a": {"anyOf": [{"type": "string", "format": format}, {"type": "null"}]}}})
    assert schemas.faults(schema, dumps({"a": good}), "{}") == []
    [fault] = schemas.faults(schema, dumps({"a": bad}), "{}")
    assert (fault["field"], f"not a valid {format}," in fault["cause"]) == ("input.a", True)


@pytest.mark.parametrize(
    ("change", "blamed"),
    [
        ({"n": 2}, []),
        ({"list": ["x"]}, []),
        ({"n": "2"}, ["input.n"]),
        ({"due": "later"}, ["input.due"]),
        ({"list": [1, "x", "x"]}, ["input.list.2"]),
        ({"7": {"0": 12345678901234567890124}}, ["input.7.0"]),
        ({"extra": 2}, ["input"]),
        ({"more": 1}, ["input"]),
    ],
)
def test_only_faults_that_an_edit_brings_are_held_against_it(change, blamed):
    properties = {
        "n": {"type": "integer"},
        "id": {},
        "due": {"format": "date"},
        "list": {"items": {"type": "integer"}},
        "7": {"additionalProperties": {"maximum": 5}},
    }
    schema = dumps({"properties": properties, "required": ["id"], "additionalProperties": False})
    sent = {"n": 1, "due": "soon", "list": [1, "x"], "7": {"0": 12345678901234567890123}, "extra": 1}
    assert [fault["field"] for fault in schemas.faults(schema, dumps(sent | change), dumps(sent))] == blamed


def test_the_difference_names_each_place_and_shows_a_change_of_type():
    before = loads('{"to": ["a", "b", "c"], "n": 1, "same": 1.0, "on": 1}')
    changes = difference(before, loads('{"to": ["b", "c"], "n": "1", "same": 1.0, "on": true, "new": null}'))
    assert [change[:2] for change in changes] == [
        ("to › item 1", "removed"),
        ("n", ""),
        ("on", ""),
        ("new", "added"),
    ]
    assert '<ins>"</ins>1<ins>"</ins>' in changes[1].html
