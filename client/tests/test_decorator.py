import asyncio
import inspect
import os
import subprocess
import sys
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple, NotRequired, TypedDict
from uuid import UUID

import jsonschema
import pytest
from pydantic import BaseModel, Field, SecretStr
from signoff_client import ApiError, Denied, InvalidInput, gated
from signoff_client.signature import Signature


class Speed(Enum):
    SLOW = "slow"
    FAST = "fast"


@dataclass
class Line:
    price: Decimal
    due: "date | None" = None


class Point(NamedTuple):
    x: int
    y: float


class Labels(TypedDict):
    speed: Speed
    since: NotRequired[date]


class Order(BaseModel):
    total: Decimal = Field(alias="Total")
    hidden: str = Field("", exclude=True)


class Login(BaseModel):
    password: SecretStr


def test_the_reviewer_sees_every_argument_and_the_result_is_recorded(gate, reviewer, run_key):
    @gated(gate=gate)
    def refund(order: str, /, amount: Decimal, *tags: str, notify: bool = True, **extra: int):
        return f"{order} {amount} {tags} {notify} {extra}"

    reviewer.will("approve")
    result = refund("A1", Decimal("1.50"), "late", tries=2)
    [call] = reviewer.calls(run_key)
    assert result == call.output == "A1 1.50 ('late',) True {'tries': 2}"
    assert (call.tool, call.cwd) == ("py:refund", str(Path.cwd()))
    shown = {
        "order": "A1",
        "amount": Decimal("1.50"),
        "tags": ["late"],
        "notify": True,
        "extra": {"tries": 2},
    }
    assert call.input == shown
    assert list(inspect.signature(refund).parameters) == list(shown)


def test_a_function_cannot_pass_for_a_built_in(gate, reviewer):
    @gated(gate=gate, name="Read")
    def read(file_path):
        pytest.fail("It ran")

    reviewer.will("deny", reason="Not that one")
    with pytest.raises(Denied, match="Not that one") as refusal:
        read(str(Path("README.md").absolute()))
    assert refusal.value.call.tool == "py:Read"


EDITS = [
    (int, 1, 2**63 - 1, 2**63 - 1),
    (float, 0.5, 2, 2.0),
    (Decimal, Decimal(1), Decimal("0.10"), Decimal("0.10")),
    (Decimal | None, None, Decimal("19.99"), Decimal("19.99")),
    (Path, Path("/a"), "/b c", Path("/b c")),
    (str | Path, Path("/a"), "/b", Path("/b")),
    (UUID, UUID(int=1), str(UUID(int=2)), UUID(int=2)),
    (datetime, datetime(2030, 1, 1, tzinfo=UTC), "2031-02-03 04:05Z", datetime(2031, 2, 3, 4, 5, tzinfo=UTC)),
    (Speed, Speed.SLOW, "fast", Speed.FAST),
    (Literal["a", "b"], "a", "b", "b"),
    (set[int], {2, 1}, [3], {3}),
    (tuple[str, Decimal], ("a", Decimal(1)), ["b", 2], ("b", Decimal(2))),
    (dict[str, list[date]], {}, {"k": ["2030-01-02"]}, {"k": [date(2030, 1, 2)]}),
    (
        list[Line],
        [Line(Decimal(1))],
        [{"price": 2, "due": "2030-01-02"}],
        [Line(Decimal(2), date(2030, 1, 2))],
    ),
    (Point, Point(1, 2.0), {"x": 3, "y": 4}, Point(3, 4.0)),
    (Labels, {"speed": Speed.SLOW}, {"speed": "fast"}, {"speed": Speed.FAST}),
    (
        Order,
        Order(Total=1),
        {"total": Decimal("2.50"), "hidden": "x"},
        Order(Total=Decimal("2.50"), hidden="x"),
    ),
    # With no usable annotation, the caller's own value gives the type.
    (None, Path("/a"), "/b", Path("/b")),
    (None, [Line(Decimal(1))], [{"price": 2, "due": None}], [Line(Decimal(2))]),
    ("OnlyForTypeCheckers", Decimal(1), 2, Decimal(2)),
    (None, 0.5, 0.25, 0.25),
]


@pytest.mark.parametrize(("hint", "given", "edit", "expected"), EDITS, ids=[str(row[0]) for row in EDITS])
def test_an_edited_argument_has_its_right_type(gate, reviewer, hint, given, edit, expected):
    def tool(value):
        return value

    tool.__annotations__ = {"value": hint} if hint else {}
    reviewer.will("edit", input={"value": edit})
    assert repr(gated(tool, gate=gate)(given)) == repr(expected)


def test_the_schema_lets_the_server_refuse_a_wrong_edit(gate, reviewer):
    @gated(gate=gate)
    def scale(replicas: int, speed: Speed = Speed.SLOW):
        return replicas, speed

    def try_edits(call):
        for edit in ({"replicas": "3"}, {"replicas": 3, "speed": "warp"}, {}, {"replicas": 3, "other": 1}):
            with pytest.raises(ApiError) as refusal:
                reviewer.choose(call, "edit", input=edit)
            assert refusal.value.status == 422
        reviewer.choose(call, "edit", input={"replicas": 3})

    reviewer.will(try_edits)
    assert scale(1, Speed.FAST) == (3, Speed.SLOW)


@pytest.mark.parametrize(("hint", "given"), [row[:2] for row in EDITS if row[0]], ids=str)
def test_what_is_shown_fits_the_schema(hint, given):
    def tool(value): ...

    tool.__annotations__ = {"value": hint}
    signature = Signature(tool)
    jsonschema.validate(signature.show(signature.bind((given,), {})), signature.schema)


@pytest.mark.parametrize(
    ("given", "edit"), [(date(2030, 1, 2), "0000-01-02"), (0.5, Decimal("0.1234567890123456789"))]
)
def test_an_edit_that_cannot_be_honoured_does_not_run(gate, reviewer, run_key, given, edit):
    @gated(gate=gate)
    def tool(value: date | float):
        pytest.fail("It ran")

    reviewer.will("edit", input={"value": edit})
    with pytest.raises(InvalidInput, match="value was changed"):
        tool(given)
    assert reviewer.statuses(run_key) == ["failed"]


def test_on_edit_tells_the_caller_what_changed(gate, reviewer):
    @gated(gate=gate, on_edit=lambda result, message: f"{result}\n{message}")
    def greet(name: str):
        return f"Hello {name}"

    reviewer.will("approve")
    assert greet("you") == "Hello you"
    reviewer.will("edit", input={"name": "all"})
    assert greet("you").startswith("Hello all\nA person edited")


def test_an_argument_changed_during_the_wait_runs_as_it_was_shown(gate, reviewer):
    @gated(gate=gate)
    def delete(paths, log):
        log.append("called")
        return paths

    paths, log = ["/tmp/a"], []
    reviewer.will(lambda call: (paths.append("/etc"), reviewer.choose(call, "approve")))
    assert delete(paths, log) == ["/tmp/a"]
    assert log == ["called"]


def test_it_runs_only_in_the_folder_that_was_shown(gate, reviewer, monkeypatch, tmp_path):
    reviewer.will(lambda call: (monkeypatch.chdir(tmp_path), reviewer.choose(call, "approve")))
    with pytest.raises(InvalidInput, match="approved for the folder"):
        gated(lambda: pytest.fail("It ran"), gate=gate)()


def cycle():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    "value",
    [object(), b"raw", os.remove, iter([]), {1: 2}, [float("inf")], Login(password="x"), cycle()],
    ids=type,
)
def test_arguments_that_cannot_be_shown_are_refused(gate, reviewer, run_key, value):
    with pytest.raises(InvalidInput, match=r"^target"):
        gated(lambda target: pytest.fail("It ran"), gate=gate)(value)
    assert reviewer.calls(run_key) == []


def test_a_sentinel_default_is_no_obstacle(gate, reviewer):
    missing = object()
    reviewer.will("approve")
    assert gated(lambda value=missing: value, gate=gate)() is missing


def test_work_that_would_outlive_the_claim_is_not_done(gate, reviewer, run_key):
    async def pay():
        raise AssertionError("This must not run.")

    reviewer.will("approve")
    with pytest.raises(TypeError, match="coroutine"):
        gated(lambda: pay(), gate=gate)()
    assert reviewer.statuses(run_key) == ["failed"]


def test_a_partial_is_refused():
    with pytest.raises(TypeError, match="hide arguments"):
        gated(partial(divmod, 1))


def test_every_kind_of_function_and_method(gate, reviewer, run_key):
    class Shop:
        factor = 10

        @gated(gate=gate)
        def plain(self, n):
            return n * self.factor

        @gated(gate=gate)
        async def coroutine(self, n):
            return n * self.factor

        @gated(gate=gate)
        @classmethod
        def of_class(cls, n):
            return n * cls.factor

        @gated(gate=gate)
        @staticmethod
        def static(n):
            return n * 10

        @gated(gate=gate)
        def generator(self, n):
            assert reviewer.statuses(run_key)[-1] == "running"
            yield n * self.factor

        @gated(gate=gate)
        async def stream(self, n):
            yield n * self.factor

        async def __call__(self, n):
            return n * self.factor

    async def drain(stream):
        return sum([item async for item in stream])

    shop = Shop()
    for _ in range(7):
        reviewer.will("edit", input={"n": 2})
    results = [shop.plain(1), asyncio.run(shop.coroutine(1)), Shop.of_class(1), shop.static(1)]
    results += [
        sum(shop.generator(1)),
        asyncio.run(drain(shop.stream(1))),
        asyncio.run(gated(shop, gate=gate)(1)),
    ]
    assert results == [20] * 7
    assert inspect.iscoroutinefunction(shop.coroutine)
    calls = reviewer.calls(run_key)
    assert (calls[0].tool, calls[-1].tool) == ("py:Shop.plain", "py:Shop")
    assert {call.status for call in calls} == {"succeeded"}


def test_the_bare_decorator_reads_the_environment_at_the_first_call(server, token, reviewer, run_key):
    program = f"""
import os
from signoff_client import gated, in_run

@gated
def double(n: int): return 2 * n

os.environ.update(SIGNOFF_URL={server.url!r}, SIGNOFF_TOKEN={token!r})
with in_run(run={run_key!r}):
    print(double(21))
"""
    with subprocess.Popen(
        [sys.executable, "-c", program], env={}, stdout=subprocess.PIPE, text=True
    ) as process:
        reviewer.choose(reviewer.awaited(run_key), "approve")
        assert process.communicate()[0] == "42\n"
