"""A fresh workspace on the shared server. For the server's tests only: it needs Django."""

import uuid
from functools import cache

from django.contrib.auth.hashers import make_password
from django.db import connection

from accounts import actions
from accounts.models import User
from audit.models import Event
from harness.api import Caller
from harness.server import PASSWORD


@cache
def _password_hash():
    return make_password(PASSWORD)


class Team:
    def __init__(self, server):
        self.server = server
        self.name = f"team-{uuid.uuid4().hex[:8]}"
        self.id = actions.add_workspace(self.name).pk
        self.operator = actions.operator(self.name)
        self._callers = []

    def agent(self, name="builder"):
        return self._caller(actions.create_agent_token(self.operator, name), name)

    def person(self, *roles, email=None):
        email = email or f"{roles[0]}-{uuid.uuid4().hex[:8]}@example.com"
        user = actions.add_user(self.operator, email, roles)
        User.objects.filter(pk=user.pk).update(password=_password_hash())
        return self._caller(actions.create_user_token(self.operator, email), email)

    def _caller(self, token, name):
        self._callers.append(Caller(self.server.url, token, name))
        return self._callers[-1]

    def close(self):
        for caller in self._callers:
            caller.http.close()


def events(call):
    return list(Event.objects.filter(run_id=call["run_id"], call_id=call["id"]).order_by("id"))


def sql(statement, *params):
    with connection.cursor() as cursor:
        cursor.execute(statement, params or None)
        return cursor.fetchall() if cursor.description else None


def run_out_of_time(call):
    sql("UPDATE approvals_call SET deadline = now() - interval '1 s' WHERE id = %s", call["id"])
