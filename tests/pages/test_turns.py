import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from approvals.turns import BURST, Turns


def served(asking, count, leaving=()):
    """Who is served at once, and who in all by the time that `count` have been."""

    async def queue():
        turns, order, enough = Turns(), [], asyncio.Event()

        def serve(name):
            order.append(name)
            if len(order) == count:
                enough.set()
            return 1

        pages = {name: partial(serve, name) for _, name, _ in asking}
        for workspace, name, yielding in asking:
            turns.ask(workspace, pages[name], yielding=yielding)
        at_once = list(order)
        for workspace, name in leaving:
            turns.withdraw(workspace, pages[name])
        await asyncio.wait_for(enough.wait(), 20)
        return at_once, order[:count]

    with ThreadPoolExecutor() as thread:  # Playwright may hold this thread's event loop
        return thread.submit(asyncio.run, queue()).result()


def crowd(size):
    return [(1, n, 0) for n in range(size)]


def test_a_few_pages_are_served_at_once_and_the_rest_in_order():
    at_once, order = served(crowd(200), BURST + 3, leaving=[(1, 199)])
    assert BURST <= len(at_once) < 100
    assert order == list(range(BURST + 3))


def test_a_crowd_holds_up_no_other_workspace():
    at_once, order = served([*crowd(200), (2, "alone", 0)], BURST + 8)
    assert "alone" in order[len(at_once) :][:2]


def test_a_hidden_page_yields_and_a_closed_one_is_skipped():
    asking = [*crowd(BURST + 3), (1, "hidden", 20), (1, "closed", 0), (1, "shown", 0), (1, "shown", 0)]
    _, order = served(asking, BURST + 5, leaving=[(1, "closed")])
    assert order[-2:] == ["shown", "hidden"]
