from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from accounts.access import require_role
from accounts.models import Role
from accounts.pages import PageRequest, form_page, signed_in
from effects.text import one_line
from notifications.channel import Undelivered
from notifications.email import actions
from notifications.email.channel import CHANNEL
from notifications.people import reviewers_of
from notifications.views import settings_page

ENCRYPTION = {
    "implicit": "TLS, with the certificate verified",
    "starttls": "STARTTLS, with the certificate verified",
    "if_offered": "STARTTLS if the server offers it, unverified",
    "none": "None: the server is on this machine",
}


@form_page
@signed_in
def email_settings(request: PageRequest) -> HttpResponse:
    require_role(request.actor, Role.ADMIN)
    if request.method == "POST":
        try:
            actions.send_test(request.actor)
            messages.success(request, f"The mail server took a test message for {request.actor.name}.")
        except Undelivered as failure:
            messages.error(request, f"The test was not sent. {one_line(str(failure), 500)}")
        return redirect("email_settings")
    facts = {}
    if server := CHANNEL.server:
        facts = {
            "Mail server": f"{server.host}, port {server.port}",
            "Encryption": ENCRYPTION[server.tls],
            "Sign-in": f"As {server.username}, with a password" if server.username else "None",
            "From": str(server.sender),
            "Links begin with": settings.PUBLIC_URL,
        }
    reviewers = sorted(reviewers_of(request.actor.workspace_id), key=lambda each: each.email)
    return settings_page(request, "email/settings.html", {"facts": facts, "reviewers": reviewers})
