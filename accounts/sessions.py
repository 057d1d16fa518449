"""Who a session stands for, given that deactivation ends sessions by their generation."""

from collections.abc import Callable
from typing import Any, cast

from django.contrib.auth import get_user
from django.contrib.auth.models import AnonymousUser
from django.http import HttpRequest, HttpResponse
from django.utils.functional import SimpleLazyObject

from accounts.models import User

GENERATION_KEY = "generation"


def note_generation(request: HttpRequest, user: User, **signal: Any) -> None:
    request.session.setdefault(GENERATION_KEY, user.generation)


def user_of_session(request: HttpRequest) -> User | AnonymousUser:
    user = get_user(request)
    if isinstance(user, User):
        user.proven_in_generation = generation = request.session.get(GENERATION_KEY, 0)
        if generation >= user.first_generation:
            return user
        request.session.flush()
    return AnonymousUser()


class LiveSessions:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        request.user = cast(User, SimpleLazyObject(lambda: user_of_session(request)))
        return self.get_response(request)
