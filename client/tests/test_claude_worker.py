import asyncio

import pytest
from signoff_client import ApiError, Gate, Unreachable
from signoff_client.claude import work


def test_a_foreign_answer_ends_a_worker_only_before_its_first_good_poll(relay, token):
    def poll(*replies):
        for reply in replies:
            relay.fake_reply("/runs/ready", *reply)
        asyncio.run(asyncio.wait_for(work(gate=Gate(relay.url, token)), 30))

    page = (404, b"<h1>Not found</h1>")
    with pytest.raises(Unreachable, match="Check SIGNOFF_URL"):
        poll(page)
    with pytest.raises(ApiError, match="401"):
        poll((200, b'{"items": []}'), page, (401, b'{"code": "unauthorized"}'))
