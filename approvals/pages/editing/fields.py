"""Laying a JSON value out as fields, guided by its schema. The same two always give the same fields."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from approvals.pages.editing import boxes
from approvals.pages.editing.shapes import Shape, Shapes, Unusable, first_real, is_option, type_of
from approvals.schemas import FORMAT_EXAMPLES
from common import exactjson
from effects.masking import mask_text, mask_value
from effects.text import one_line

# Django takes 1,000 values in a form, and an object posts one of its own.
MOST_FIELDS = 400
MOST_IN_ONE = 150
MOST_OPTIONS_IN_ALL = 1000
DEEPEST = 6
LONGEST_HINT = 600
LONGEST_NAME = 200

ABSENT: Any = type("Absent", (), {})()
Path = tuple[str | int, ...]
Kind = Literal["text", "number", "choice", "json", "object", "array", "empty"]

_KINDS: dict[str, Kind] = {"string": "text", "number": "number", "integer": "number"}
_TYPE_NAMES = {"string": "text", "integer": "a whole number", "array": "a list", "null": "null"}
_BOUNDS = {
    "minimum": "At least {}",
    "exclusiveMinimum": "More than {}",
    "maximum": "At most {}",
    "exclusiveMaximum": "Less than {}",
    "maxLength": "At most {} characters",
}


@dataclass
class Field:
    name: str
    path: Path
    value: Any
    kind: Kind = "json"
    shape: Shape = field(default_factory=Shape)
    is_required: bool = False
    is_nullable: bool = False
    is_unknown: bool = False
    # What else it could be, each with a label.
    alternatives: list[tuple[str, Shape]] = field(default_factory=list)
    children: list["Field"] = field(default_factory=list)
    options: list[Any] = field(default_factory=list)
    # What its box holds: the value at first, and later what was typed.
    text: str = ""
    is_touched: bool = False
    error: str = ""
    has_focus: bool = False

    def walk(self) -> Iterator["Field"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def has_box(self) -> bool:
        return self.kind not in ("object", "array", "empty")

    @property
    def is_absent(self) -> bool:
        return self.value is ABSENT

    @property
    def is_removable(self) -> bool:
        return bool(self.path) and not self.is_absent and not self.is_required

    @property
    def label(self) -> str:
        """The real name, since a title is the agent's word and could mislead."""
        if not self.path:
            return "JSON"
        step = self.path[-1]
        return f"Item {step + 1}" if isinstance(step, int) else mask_text(step) or '""'

    @property
    def title(self) -> str:
        title = one_line(mask_text(self.shape.words("title")[:LONGEST_NAME]), 80)
        return "" if title.lower().replace(" ", "_") == self.label.lower() else title

    @property
    def description(self) -> str:
        return one_line(mask_text(self.shape.words("description")[: 2 * LONGEST_HINT]), LONGEST_HINT)

    @property
    def notes(self) -> list[str]:
        keywords = self.shape.keywords
        notes = ["Not in the schema"] if self.is_unknown else []
        if example := FORMAT_EXAMPLES.get(self.shape.words("format")):
            notes.append(f"Such as {example}")
        for keyword, sentence in _BOUNDS.items():
            if type_of(keywords.get(keyword)) == "number":
                notes.append(sentence.format(_brief(keywords[keyword])))
        if self.is_absent and type_of(keywords.get("default")) in ("string", "number", "boolean"):
            notes.append(f"Default: {_brief(keywords['default'], self.label)}")
        if self.kind == "text" and isinstance(self.value, str) and boxes.has_crlf(self.value):
            notes.append("Its lines end in CRLF, and stay so")
        if self.kind == "text" and boxes.SPELLED_OUT.search(self.text):
            notes.append("Each ⟨U+…⟩ stands for one character that is hidden or misleading")
        return notes

    @property
    def rows(self) -> int:
        return min(self.text.count("\n") + 1 + len(self.text) // 400, 20)

    @property
    def choices(self) -> list[tuple[str, str]]:
        return [(str(n), _brief(option)) for n, option in enumerate(self.options)]

    @property
    def takes_new_names(self) -> bool:
        others = self.shape.keywords.get("additionalProperties", not self.shape.properties)
        return self.kind == "object" and others is not False

    @property
    def takes_new_items(self) -> bool:
        most = self.shape.keywords.get("maxItems")
        is_full = isinstance(most, int) and len(self.children) >= most
        return self.kind == "array" and not is_full and self.shape.of_item(len(self.children)) is not False

    @property
    def in_use(self) -> list["Field"]:
        return [child for child in self.children if not child.is_absent or child.is_required]

    @property
    def unused(self) -> list["Field"]:
        return [child for child in self.children if child.is_absent and not child.is_required]

    @property
    def shows_unused(self) -> bool:
        return not self.in_use or any(each.is_touched or each.error or each.has_focus for each in self.unused)


def _brief(value: Any, name: str = "") -> str:
    if value is ABSENT:
        return "(not set)"
    if not isinstance(value, str):
        return one_line(exactjson.dumps(mask_value(value, name=name)), 100)
    text = mask_text(value[:LONGEST_NAME], name=name)
    is_plain = text[:1].isalpha() and text == text.strip() and text not in ("true", "false", "null")
    return one_line(text if is_plain else exactjson.dumps(text), 100)


class Layout:
    def __init__(self, schema: Any) -> None:
        self._schema = True if schema is None else schema
        self._shapes = Shapes(schema)
        self._named = self._placed = self._options = 0

    def of(self, value: Any, *, as_json: bool = False) -> Field:
        if as_json:
            return Field("json", (), value, is_required=True, text=boxes.show_json(value))
        return self._field((), value, self._schema, is_required=True)

    def _field(self, path: Path, value: Any, schema: Any, *, is_required: bool = False) -> Field:
        self._named += 1
        made = Field(f"f{self._named}", path, value, is_required=is_required)
        try:
            self._shape(made, self._shapes.of(schema))
        except Unusable:
            made.kind, made.alternatives = "json", []
        if made.kind == "choice":
            made.text = str(next(n for n, each in enumerate(made.options) if is_option(each, value)))
        elif made.kind == "json":
            made.text = "" if made.is_absent else boxes.show_json(value)
        elif made.has_box and not made.is_absent and value is not None:
            made.text = boxes.show_text(value) if made.kind == "text" else str(value)
        return made

    def _shape(self, made: Field, shapes: list[Shape]) -> None:
        value = made.value
        made.is_nullable = any(shape.type == "null" for shape in shapes)
        is_blank = made.is_absent or (value is None and made.is_nullable)
        fitting = [first_real(shapes)] if is_blank else self._shapes.best(shapes, value)
        shape = made.shape = _together(fitting) if fitting else first_real(shapes)
        made.alternatives = [
            (_described(each, self._shapes), each)
            for each in shapes
            if len(shapes) > 1
            and not any(each is own for own in fitting)
            and not (value is None and each.type == "null")
        ]
        kind = shape.type or ("" if made.is_absent else type_of(value))
        options = shape.options or ([True, False] if kind == "boolean" else [])
        if options and self._options < MOST_OPTIONS_IN_ALL and not isinstance(value, dict | list):
            self._options += len(options)
            is_listed = any(is_option(each, value) for each in options)
            made.kind, made.options = "choice", options if is_listed else [value, *options]
        elif not fitting:
            made.kind = "json"  # only here can a value of the wrong type be seen and put right
        elif kind not in ("object", "array"):
            made.kind = _KINDS.get(kind, "json")
        elif is_blank:
            made.kind = "empty"
        elif len(made.path) < DEEPEST and len(value) <= min(MOST_IN_ONE, MOST_FIELDS - self._placed):
            self._placed += len(value)
            made.kind = "object" if kind == "object" else "array"
            made.children = self._members(made) if kind == "object" else self._items(made)

    def _items(self, made: Field) -> list[Field]:
        return [
            self._field((*made.path, n), item, made.shape.of_item(n)) for n, item in enumerate(made.value)
        ]

    def _members(self, made: Field) -> list[Field]:
        shape, required = made.shape, set(made.shape.required)
        absent = [
            name
            for name in dict.fromkeys([*shape.required, *shape.properties])
            if name not in made.value and len(name) <= LONGEST_NAME
        ]
        # The rest can be added in the JSON.
        absent = absent[: min(MOST_IN_ONE, MOST_FIELDS - self._placed)]
        self._placed += len(absent)
        members = []
        for name in [*made.value, *absent]:
            value, schema = made.value.get(name, ABSENT), shape.of_field(name)
            members.append(self._field((*made.path, name), value, schema, is_required=name in required))
            members[-1].is_unknown = not made.takes_new_names and name not in shape.properties
        return members


def _together(shapes: list[Shape]) -> Shape:
    """An object that could still be any of these is offered the fields of all."""
    if len(shapes) == 1 or shapes[0].type != "object":
        return next((shape for shape in shapes if shape.type == "number"), shapes[0])
    properties = {name: each for shape in shapes for name, each in shape.properties.items()}
    required = set(shapes[0].required).intersection(*(shape.required for shape in shapes))
    return Shape("object", shapes[0].keywords | {"properties": properties, "required": sorted(required)})


def _described(shape: Shape, shapes: Shapes) -> str:
    if shape.type != "object" or not shape.properties:
        article = "an" if shape.type == "object" else "a"
        return _TYPE_NAMES.get(shape.type, f"{article} {shape.type or 'value'}")
    names = (shape.required or list(shape.properties))[:3]
    for name in names:
        if len(options := shapes.of(shape.of_field(name))[0].options) == 1:
            return f"{one_line(mask_text(name[:LONGEST_NAME]), 40)}: {_brief(options[0])}"
    return "{" + ", ".join(one_line(mask_text(name[:LONGEST_NAME]), 40) for name in names) + "}"
