"""One-time links, and changing workspace. The other ways in are in `accounts.signin`."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_POST

from accounts import actions, signing_in
from accounts.access import hashed
from accounts.models import OneTimeLink, User
from accounts.pages import WORKSPACE_KEY, PageRequest, form_page, signed_in
from common.errors import Invalid, Refusal


@form_page
def setup(request: HttpRequest, secret: str) -> HttpResponse:
    actions.find_link(secret, for_setup=True)
    email, errors = request.POST.get("email", ""), {}
    if request.method == "POST":
        try:
            user = actions.create_first_admin(secret, email, request.POST.get("password", ""))
        except Invalid as invalid:
            errors = {error["field"]: error["cause"] for error in invalid.errors}
        else:
            return signing_in.begin(request, user, "link")
    context = {"email": email, "errors": errors}
    return render(request, "account/setup.html", context, status=422 if errors else 200)


@require_GET
def sign_in_by_link(request: HttpRequest, secret: str) -> HttpResponse:
    """These links are printed on a terminal and never mailed, so no scanner spends them."""
    try:
        return signing_in.begin(request, actions.spend_sign_in_link(secret), "link")
    except Refusal:
        # Only an expired link still names its person. Deleting it logs it once.
        for expired in OneTimeLink.objects.filter(hash=hashed(secret), user__isnull=False):
            signing_in.failed(request, User.objects.get(pk=expired.user_id or 0), "link")
            expired.delete()
        if not request.user.is_authenticated:
            raise
    return redirect("inbox")


@require_POST
@signed_in
def switch_workspace(request: PageRequest) -> HttpResponse:
    for membership in request.memberships:
        if str(membership.workspace_id) == request.POST.get("workspace"):
            request.session[WORKSPACE_KEY] = membership.workspace_id
    return redirect("inbox")
