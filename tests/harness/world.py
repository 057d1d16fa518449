"""A workspace with one of everything, each holding a marker text, and a way to tell whether it changed."""

import uuid
from collections import defaultdict

from accounts import actions
from accounts.access import person
from accounts.models import Token, User
from accounts.signin.passwords import reset_link
from approvals.placeholders import PLACEHOLDER
from common.encryption import encrypt
from harness.api import ok
from harness.team import sql
from notifications.slack import linking
from notifications.webhooks import actions as webhooks
from notifications.webhooks.events import MEANINGS
from policy.actions import apply_policy
from policy.models import Tool

# What the scheduler and the worker write by themselves, and sessions, which remember the open workspace.
BACKGROUND = ("audit_", "insights_", "signoff_", "approvals_outbox", "notifications_delivery", "django_")
BACKGROUND += ("notifications_lane",)
# When a token was last used, and the counts that throttle guessing
BACKGROUND += ("accounts_tokenuse", "signin_cache")


class World:
    def __init__(self, team):
        self.team, self.workspace_id = team, team.id
        self.marker = marker = f"marker{uuid.uuid4().hex[:8]}"
        self.agent, self.other_agent = team.agent(), team.agent("other")
        team.agent("spare")
        self.reviewer, self.auditor, self.admin = (
            team.person(role, email=f"{role}-{team.name}@example.com")
            for role in ("reviewer", "auditor", "admin")
        )
        self.spare = User.objects.get(email=team.person("auditor", email=f"{marker}@example.com").name)

    def furnish(self):
        agent, marker, team = self.agent, self.marker, self.team
        apply_policy(team.operator, f"rules: [{{name: {marker}, when: 'tool == \"x\"', then: ask}}]")
        ok(self.reviewer.decide(agent.submit(f"make {marker}"), "approve", remember=True))
        self.grant_id = ok(self.reviewer.get("grants"))["items"][0]["id"]
        ok(agent.post("runs", run="one", lease="held", profile="sample", goal=marker))
        call = agent.submit(f"API_TOKEN=hunter2hunter2 ./deploy {marker}", run="one")
        self.call_id, self.run_id, self.digest = call["id"], call["run_id"], call["digest"]
        self.placeholder = PLACEHOLDER.search(self.reviewer.read(call)["input"]["command"])[0]
        ok(agent.post("tools", tools=[{"name": marker}]))
        self.tool_id = Tool.objects.get(workspace=team.id, name=marker).pk
        piece = {"entry": "a", "text": f'"{marker}"'}
        ok(agent.post("sessions/append", project="shop", session="one", pieces=[piece]))
        admin = person(User.objects.get(email=self.admin.name), team.id, "browser")
        choices = webhooks.Choices(marker, f"{team.server.url}/{marker}", list(MEANINGS), allows_private=True)
        self.endpoint_id = webhooks.add(admin, choices).pk
        webhooks.switch(admin, self.endpoint_id, on=False)
        actions.change_team(team.operator, marker, add=[self.spare.email])
        token = Token.objects.get(workspace=team.id, agent__name="spare")
        self.token_id = token.pk
        self.numbers = {"policy_version": 1, "person": self.spare.pk, "agent": token.agent_id}
        self.secrets = {
            "choose_password": reset_link(User.objects.get(email=team.person("auditor").name)),
            "invitation": actions.invite(admin, f"new-{team.name}@example.com", ["auditor"]).link_to_show,
            "slack_link": linking.create_link(linking.Member("T1", f"U{team.id}", "Sample")),
        }

    def own_values(self, email):
        """What a form needs that differs from person to person."""
        user = User.objects.get(email=email)
        actions.link_slack(self.team.operator, user, "T1", f"UOWN{user.pk}")
        return {"own_slack": f"T1 UOWN{user.pk}", "own_offer": encrypt(f"factor {user.pk} {'A' * 32}")}


class Watch:
    """Rows of these workspaces, or of their agents and people, and the whole of any other table."""

    def __init__(self, *worlds):
        ids = ", ".join(str(each.workspace_id) for each in worlds)

        def among(column, table):
            return f"= ANY(ARRAY(SELECT {column} FROM {table} WHERE workspace_id IN ({ids})))"

        agents = among("id", "accounts_agent")
        belonging = {
            "workspace_id": f"IN ({ids})",
            "call_id": among("id", "approvals_call"),
            "agent_id": agents,
            "membership_id": among("id", "accounts_membership"),
            "user_id": among("user_id", "accounts_membership"),
            "transcript_id": f"IN (SELECT id FROM approvals_transcript WHERE agent_id {agents})",
        }
        columns = defaultdict(set)
        listing = (
            "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'public'"
        )
        for table, column in sql(listing):
            columns[table].add(column)
        parts = []
        for table, names in columns.items():
            if table == "audit_event" or not table.startswith(BACKGROUND):
                where = next((f"{name} {test}" for name, test in belonging.items() if name in names), "true")
                parts.append(f"SELECT '{table}', sum(hashtext(each::text)) FROM {table} each WHERE {where}")
        self._query = " UNION ALL ".join(parts)
        self._last = set(sql(self._query))

    def changed(self):
        """The tables that differ since the last look."""
        before, self._last = self._last, set(sql(self._query))
        return {table for table, _ in before ^ self._last}
