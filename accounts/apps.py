from typing import Any

from django.apps import AppConfig
from django.contrib.auth.signals import user_logged_in
from django.db.models.signals import post_save


class Accounts(AppConfig):
    name = "accounts"

    def ready(self) -> None:
        from accounts.sessions import note_generation

        user_logged_in.connect(note_generation)
        post_save.connect(_reclaim_for_identity, sender="socialaccount.SocialAccount")


def _reclaim_for_identity(instance: Any, created: bool, **signal: Any) -> None:
    """The identity provider has just vouched for the address."""
    from accounts.actions.ending import reclaim

    if created and not instance.user.address_is_proven:
        reclaim(instance.user, "browser")
