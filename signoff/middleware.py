"""What holds for every page: a strict content policy, no caching, and refusals shown as pages."""

from collections.abc import Callable

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from common.errors import Forbidden, NotFound, Refusal

WRONG_HOST = "Signoff does not answer under this name. Set SIGNOFF_PUBLIC_URL to the address you use."
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "font-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
}


class PageRules:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        try:
            request.get_host()  # refuses a name that isn't ours, which is what stops DNS rebinding
        except DisallowedHost:
            response = refusal_page(request, Refusal(400, "wrong_host", WRONG_HOST))
        else:
            response = self.get_response(request)
        for name, value in HEADERS.items():
            response.setdefault(name, value)
        return response

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        return refusal_page(request, exception) if isinstance(exception, Refusal) else None


def refusal_page(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    return render(request, "refusal.html", {"refusal": refusal}, status=refusal.status)


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    detail = "This form has expired or came from another site, so nothing was changed. Go back and reload it."
    return refusal_page(request, Forbidden(detail))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refusal_page(request, NotFound("There is no page at this address."))
