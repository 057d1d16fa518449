"""All that these tests know about the review page."""

from harness.browser import sign_in


class ReviewPage:
    def __init__(self, page, server_url, email):
        self._page = page
        sign_in(page, server_url, email)

    def edit(self, url, field, text):
        self._decide(url, "Edit", {field: text}, "Save and approve")

    def deny(self, url, reason, alternative):
        self._decide(url, "Deny", {"Reason": reason, "instead": alternative}, "Send denial")

    def redirect(self, url, instruction):
        self._decide(url, "Redirect", {"instruction": instruction}, "Send instruction")

    def answer(self, url, *labels):
        page = self._page
        page.goto(url)
        for label in labels:
            page.get_by_label(label).check()
        page.get_by_role("button", name="Send answers").click()
        page.wait_for_selector("article.call[data-status=answered]")

    def text(self, url):
        self._page.goto(url)
        return self._page.inner_text("main")

    def unfolded_text(self, url):
        """With all but the raw values opened."""
        self._page.goto(url)
        for fold in self._page.locator("main details:not(:has(pre))").all():
            fold.evaluate("fold => fold.open = true")
        return self._page.inner_text("main")

    def _decide(self, url, opener, entries, sender):
        page = self._page
        page.goto(url)
        page.get_by_role("button", name=opener, exact=True).click()
        page.wait_for_load_state()
        for label, text in entries.items():
            page.get_by_role("textbox", name=label).first.fill(text)
        page.get_by_role("button", name=sender, exact=True).click()
        page.wait_for_selector("article.call:not([data-status=pending])")
