"""All that these tests know about the review page."""

from harness.browser import sign_in


class ReviewPage:
    def __init__(self, page, server_url, email):
        self._page = page
        sign_in(page, server_url, email)

    def edit(self, url, field, text):
        self._decide(url, "Edit", {field: text})

    def deny(self, url, reason, alternative):
        self._decide(url, "Deny", {"Reason": reason, "instead": alternative})

    def redirect(self, url, instruction):
        self._decide(url, "Redirect", {"instruction": instruction})

    def text(self, url):
        self._page.goto(url)
        return self._page.inner_text("main")

    def _decide(self, url, button, entries):
        page = self._page
        page.goto(url)
        page.get_by_role("button", name=button, exact=True).click()
        for label, text in entries.items():
            box = page.get_by_role("textbox", name=label).first
            box.fill(text)
        with page.expect_response(lambda response: response.request.method == "POST") as sent:
            box.locator("xpath=ancestor::form").locator("button").last.click()
        assert sent.value.status < 400
        page.wait_for_load_state()
