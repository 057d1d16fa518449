"""The pages. The API has a router of its own: see `signoff.asgi`."""

from allauth.account import views as allauth
from django.urls import include, path

from accounts import views as accounts
from insights.views import insights
from signoff.operations.page import status

urlpatterns = [
    path("admin/status", status, name="status"),
    path("accounts/", include("accounts.signin.urls")),
    path("accounts/logout/", allauth.logout, name="account_logout"),
    path("accounts/inactive/", allauth.account_inactive, name="account_inactive"),
    path("accounts/setup/<secret>", accounts.setup, name="setup"),
    path("accounts/link/<secret>", accounts.sign_in_by_link, name="sign_in_by_link"),
    path("accounts/workspace", accounts.switch_workspace, name="switch_workspace"),
    path("history/insights", insights, name="insights"),
    path("", include("signoff.administration.urls")),
    path("", include("approvals.urls")),
    path("", include("notifications.urls")),
]
handler404 = "signoff.middleware.not_found"
