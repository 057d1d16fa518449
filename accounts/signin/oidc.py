"""The exchange with the identity provider, which django-allauth does. Imported at its first use."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from allauth.account.utils import get_next_redirect_url
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialLogin
from allauth.socialaccount.providers.base import AuthError, AuthProcess
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from requests import RequestException

from accounts import signing_in
from accounts.signin import identities
from accounts.signin.config import Provider
from common.errors import Refusal

logger = logging.getLogger(__name__)


def start(request: HttpRequest) -> HttpResponse:
    with _talking():
        redirect = _provider(request).redirect(request, AuthProcess.LOGIN, get_next_redirect_url(request))
    # Browsers apply form-action to every redirect after a POST, and a provider may pass people on to hosts
    # that we can't know. A page that moves on by itself ends that chain, so the policy can stay 'self'.
    response = render(request, "signin/leaving.html", {"url": redirect.url, "provider": _config().name})
    response["Refresh"] = f"0; url={redirect.url}"
    return response


def finish(request: HttpRequest) -> HttpResponse:
    with _talking():
        return cast(HttpResponse, OAuth2CallbackView.adapter_view(Exchange(request, _config().key))(request))


@contextmanager
def _talking() -> Iterator[None]:
    try:
        yield
    except (RequestException, KeyError) as error:  # a KeyError is a reply that lacks what it must have
        raise _failure(error) from None


def _failure(error: Exception) -> Refusal:
    logger.warning("Single sign-on with %s failed: %r", _config().issuer, error)
    detail = "The identity provider can't be reached or gave an answer that we can't accept."
    return Refusal(502, "sso_failed", f"{detail} The server's log has the cause.")


def _config() -> Provider:
    assert settings.OIDC
    return settings.OIDC


class Exchange(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        return f"{settings.PUBLIC_URL}{reverse('finish_sso')}"


class Company(OpenIDConnectProvider):  # type: ignore[misc]
    oauth2_adapter_class = Exchange

    def sociallogin_from_response(self, request: HttpRequest, response: dict[str, Any]) -> SocialLogin:
        token, info = response["id_token"], response.get("userinfo") or response["id_token"]
        if not token["sub"] or token["sub"] != info["sub"]:
            raise OAuth2Error("The ID token and the user info are not about the same subject")
        login = SocialLogin(account=SocialAccount(provider=_config().key, uid=token["sub"]), provider=self)
        # One part must not vouch for an address that the other gave.
        address = info if info.get("email") else token
        if address.get("email") == token.get("email"):
            address = token | address
        login.claims = token | info | {name: address.get(name) for name in ("email", "email_verified")}
        return login


def _provider(request: HttpRequest) -> Company:
    config = _config()
    app = SocialApp(
        provider=Company.id,
        provider_id=config.key,
        name=config.name,
        client_id=config.client_id,
        secret=config.client_secret,
        settings={"server_url": config.issuer, "scope": config.scopes, "oauth_pkce_enabled": True},
    )
    return Company(request, app=app)


class SingleSignOn(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def get_provider(self, request: HttpRequest, provider: str, client_id: str | None = None) -> Company:
        return _provider(request)

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        user = identities.admit(request, _config(), sociallogin.claims)
        next_url = sociallogin.get_redirect_url(request)
        raise ImmediateHttpResponse(signing_in.begin(request, user, "single sign-on", next_url))

    def on_authentication_error(
        self, request: HttpRequest, provider: Company, error: str, exception: Exception | None, **more: Any
    ) -> None:
        if exception:
            raise _failure(exception)
        if error == AuthError.CANCELLED or "error" in request.GET:
            if "state" in more["extra_context"]:
                logger.warning("The identity provider refused a sign-in: %r", request.GET["error"][:100])
            raise Refusal(403, "sso_refused", "The identity provider did not sign you in.")
        raise Refusal(400, "sso_stale", "This sign-in has expired or began in another browser. Start again.")
