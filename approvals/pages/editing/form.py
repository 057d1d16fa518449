"""A form for a JSON object. It carries the value that it was made from, and changes only what was touched."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from approvals.pages.editing import boxes
from approvals.pages.editing.boxes import Unreadable
from approvals.pages.editing.fields import ABSENT, Field, Layout, Path
from approvals.pages.editing.shapes import Shape, Shapes, Unusable
from approvals.schemas import FORMAT_EXAMPLES, missing, place
from common import exactjson
from common.errors import FieldError, Invalid, Refusal


class Form:
    """`approvals/editing/form.html` shows it. Its buttons post `do`: `VERB FIELD [CHOICE]`, or a mode."""

    def __init__(self, schema: Any, value: dict[str, Any], *, as_json: bool = False) -> None:
        self.schema, self.as_json = schema, as_json
        self.root = Layout(schema).of(value, as_json=as_json)
        self._posted: Mapping[str, Any] = {}
        self._shapes = Shapes(schema)
        self._changed_at: Path | None = None

    @classmethod
    def submitted(cls, schema: Any, posted: Mapping[str, Any]) -> tuple[Self, dict[str, Any] | None]:
        """The form to show next, and the value that it holds: None if a field has an error."""
        as_json = "json" in posted
        start = {} if as_json else exactjson.parse(posted.get("start", ""))
        if not isinstance(start, dict):
            raise Invalid("start", "It must be a JSON object")
        form = cls(schema, start, as_json=as_json)
        form._posted = posted
        value = form._read(form.root)
        if not form.errors:
            form.root.error = _fault_of_the_whole(value)
        if form.errors:
            return form, None
        mode = posted.get("do")
        if form._changed_at is not None or mode in ("form", "json"):
            changed_at, form = form._changed_at, cls(schema, value, as_json=mode == "json")
            form.focus(changed_at or ())
        return form, value

    @property
    def start(self) -> str:
        return exactjson.dumps(self.root.value)

    @property
    def errors(self) -> list[Field]:
        return [field for field in self.root.walk() if field.error]

    def focus(self, path: Path) -> None:
        """On the first box at or under `path`."""
        under = [field for field in self.root.walk() if field.path[: len(path)] == path] or [self.root]
        in_use = (field for field in under if field.has_box and (field.is_required or not field.is_absent))
        target = next(in_use, under[0])
        for field in self.root.walk():
            field.has_focus = field is target

    def blame(self, errors: Iterable[FieldError]) -> None:
        """Puts each of `schemas.faults` beside its field, or beside the nearest one that holds it."""
        fields = {place(field.path): field for field in self.root.walk()}
        for error in errors:
            at, cause = error["field"], error["cause"]
            while at not in fields and "." in at:
                at = at.rpartition(".")[0]
            field = fields.get(at, self.root)
            if inside := error["field"].removeprefix(at).removeprefix("."):
                cause = f"{inside}: {cause}"
            for child in field.children:
                if cause == missing(str(child.path[-1])):
                    field, cause = child, "This is required"
            field.error = f"{field.error} {cause.removesuffix('.')}.".lstrip()

    def _read(self, field: Field) -> Any:
        do = self._posted.get("do", "")
        if do == f"remove {field.name}" and field.is_removable:
            self._keep_typed(field)
            self._changed_at = field.path[:-1]
            return ABSENT
        for n, (_, shape) in enumerate(field.alternatives):
            if do == f"switch {field.name} {n}":
                self._changed_at = field.path
                return self._switched(field, shape)
        try:
            value = self._value(field)
            if do == f"add {field.name}" and not field.has_box:
                value = self._with_one_more(field, value)
        except Unreadable as error:
            field.error = str(error)
            return field.value
        return value

    def _keep_typed(self, field: Field) -> None:
        """An error elsewhere brings the form back as it was."""
        for each in field.walk():
            each.text = self._typed(each)

    def _typed(self, field: Field) -> str:
        return str(self._posted.get(field.name, field.text)).replace("\r\n", "\n")

    def _value(self, field: Field) -> Any:
        shown, field.text = field.text, self._typed(field)
        field.is_touched = field.text != shown
        if field.kind == "object":
            members = {child.path[-1]: self._read(child) for child in field.children}
            return {name: value for name, value in members.items() if value is not ABSENT}
        if field.kind == "array":
            return [value for value in map(self._read, field.children) if value is not ABSENT]
        if not field.is_touched or field.kind == "empty":
            return field.value
        if field.kind == "choice":
            options = {str(n): option for n, option in enumerate(field.options)}
            if field.text not in options:
                raise Unreadable("Pick one of the options.")
            return options[field.text]
        if field.kind == "text":
            is_formatted = field.shape.words("format") in FORMAT_EXAMPLES
            before = field.value if isinstance(field.value, str) else ""
            return boxes.read_text(field.text.strip() if is_formatted else field.text, before)
        if not field.text.strip() and field.path:
            if field.is_nullable and not field.is_absent:
                return None
            if isinstance(field.path[-1], str):
                return ABSENT
        if field.kind == "number":
            return boxes.read_number(field.text, whole=field.shape.type == "integer")
        return boxes.read_json(field.text)

    def _blank(self, shape: Shape) -> Any:
        try:
            return self._shapes.blank(shape)
        except Unusable:
            return None

    def _with_one_more(self, field: Field, value: Any) -> Any:
        if field.kind == "empty":
            self._changed_at, blank = field.path, self._blank(field.shape)
            return [self._shapes.blank_of(field.shape.of_item(0))] if blank == [] else blank
        if field.kind == "array":
            self._changed_at, schema = (*field.path, len(value)), field.shape.of_item(len(value))
            # With no schema to go by, a new item is like the last.
            return [
                *value,
                _emptied(value[-1]) if schema is True and value else self._shapes.blank_of(schema),
            ]
        name = boxes.read_text(field.text.strip(), "")
        if not name or name in value:
            raise Unreadable(
                "There is a field of this name already." if name else "Type the new field's name."
            )
        self._changed_at = (*field.path, name)
        return value | {name: self._shapes.blank_of(field.shape.of_field(name))}

    def _switched(self, field: Field, shape: Shape) -> Any:
        """What the old and the new kind of object share is kept."""
        blank = self._blank(shape)
        if field.kind != "object" or not isinstance(blank, dict):
            self._keep_typed(field)
            return blank
        shared = {name: value for name, value in self._value(field).items() if name in shape.properties}
        return blank | {name: value for name, value in shared.items() if self._fits(shape, name, value)}

    def _fits(self, shape: Shape, name: str, value: Any) -> bool:
        try:
            return any(each.takes(value) for each in self._shapes.of(shape.of_field(name)))
        except Unusable:
            return True


def _fault_of_the_whole(value: Any) -> str:
    try:
        exactjson.parse(exactjson.encode(value))  # a part that is not too deep can make the whole so
    except Refusal as refusal:
        return refusal.detail
    return "" if isinstance(value, dict) else "This must be a JSON object, in { and }."


def _emptied(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _emptied(each) for name, each in value.items()}
    return 0 if isinstance(value, exactjson.Number) else type(value)()
