"""The page that an invitation's link opens. Only its form spends the link, so a mail scanner can't."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from accounts import actions, signing_in
from accounts.models import User
from accounts.pages import WORKSPACE_KEY, form_page
from common.errors import Invalid


@form_page
def invitation(request: HttpRequest, secret: str) -> HttpResponse:
    found, problem = actions.find_invitation(secret), ""
    visitor = request.user if isinstance(request.user, User) else None
    if request.method == "POST":
        try:
            membership = actions.accept_invitation(secret, visitor, request.POST.get("password", ""))
        except Invalid as invalid:
            problem = invalid.errors[0]["cause"]
        else:
            if membership.user != visitor:
                return signing_in.begin(request, membership.user, "password")
            request.session[WORKSPACE_KEY] = membership.workspace_id
            return redirect("inbox")
    context = {
        "invitation": found,
        "visitor": visitor,
        "problem": problem,
        "may_set_password": settings.PASSWORDS_ALLOWED
        and not User.objects.filter(email=found.email).exists(),
        "provider": settings.OIDC and settings.OIDC.name,
    }
    return render(request, "administration/invitation.html", context, status=422 if problem else 200)
