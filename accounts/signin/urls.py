from django.urls import path

from accounts.signin import views

# django-allauth looks up the names that begin with `account_` and `mfa_`.
urlpatterns = [
    path("login/", views.login, name="account_login"),
    path("code", views.second_factor, name="mfa_authenticate"),
    path("oidc/start", views.start_sso, name="start_sso"),
    path("oidc/callback", views.finish_sso, name="finish_sso"),
    path("reset", views.ask_for_reset, name="ask_for_reset"),
    path("reset/<secret>", views.choose_password, name="choose_password"),
    path("me", views.account, name="account"),
    path("me/factor", views.change_factor, name="change_factor"),
    path("me/factor/new", views.add_factor, name="add_factor"),
]
