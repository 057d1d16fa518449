"""What colleagues do about a call short of deciding it. None of it reaches the agent."""

from uuid import UUID

from accounts.access import require_role
from accounts.models import Role
from approvals import showing, topics
from approvals.models import HANDED_OVER, Call, Status
from approvals.outlook import outlook_of
from approvals.requests import Comment, HandOver
from approvals.transitions import CallConflict, on_call, save, to_outbox
from audit.actors import Actor
from audit.log import Entry
from common.errors import Invalid
from common.steps import Action, Announce, Query

_NAME_OF = {
    "person": """SELECT email FROM accounts_user person JOIN accounts_membership ON user_id = person.id
        WHERE user_id = %(id)s AND workspace_id = %(workspace)s AND is_active AND 'reviewer' = ANY(roles)""",
    "team": "SELECT name FROM accounts_team WHERE id = %(id)s AND workspace_id = %(workspace)s",
}


def comment(actor: Actor, call_id: UUID, request: Comment) -> Action[None]:
    require_role(actor, Role.REVIEWER)

    def step(call: Call) -> Action[Call]:
        if call.erased_at:
            raise CallConflict(call, "erased", "This call's content was erased, so it takes no comments.")
        said = yield from showing.said_of(call, text=request.text)
        return (yield from save(actor, call, [Entry("call.commented", {}, said)]))

    # A write to the row, so that no comment can slip in behind an erasure.
    call = yield from on_call(actor, call_id, step)
    yield Announce([topics.call(call.id), topics.run(call.run_id)])


def hand_over(actor: Actor, call_id: UUID, request: HandOver) -> Action[Call]:
    """Puts the call in that person's or team's view. It changes nothing about who may decide it."""
    require_role(actor, Role.REVIEWER)
    found = yield Query(_NAME_OF[request.kind], {"id": request.id, "workspace": actor.workspace_id})
    if not found:
        raise Invalid("to", "Choose a reviewer or a team of this workspace")
    content = {"to": found[0][0], "text": ""}
    fields = {"assignee_id": None, "team_id": None} | {
        "team_id" if request.kind == "team" else "assignee_id": request.id
    }

    def step(call: Call) -> Action[Call]:
        if call.status not in (Status.PENDING, Status.UNKNOWN):
            raise CallConflict(call, "already_decided")
        outlook = yield from outlook_of(call)
        if outlook and not outlook.can_help(request.kind, request.id):
            nobody = (
                f"Nobody in team {content['to']} can" if request.kind == "team" else f"{content['to']} can't"
            )
            raise Invalid("to", f"{nobody} add an approval. This call waits for {outlook.waits_for}")
        said = yield from showing.said_of(call, text=request.text or "")
        call = yield from save(
            actor,
            call,
            [Entry("call.handed_over", {request.kind: request.id}, content | said)],
            to_outbox(HANDED_OVER),
            **fields,
        )
        yield Announce([topics.call(call.id), topics.run(call.run_id), topics.inbox(call.workspace_id)])
        return call

    return (yield from on_call(actor, call_id, step))
