from typing import Any

from django.apps import AppConfig

from audit.actors import Actor


class Approvals(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        from accounts.signals import access_ended

        access_ended.connect(_revoke_grants)


def _revoke_grants(actor: Actor, user_id: int, **signal: Any) -> None:
    from approvals.actions import remembering
    from common.executors import run

    run(remembering.revoke_those_of(actor, user_id))
