"""Every change to workspaces, people, agents and tokens. The actor names the workspace."""

from accounts.actions.agents import add_agent, change_agent, create_agent_token
from accounts.actions.deactivating import deactivate, deactivate_account, reactivate, unlock
from accounts.actions.finding import find_user, operator
from accounts.actions.invitations import accept_invitation, find_invitation, invite, revoke_invitation
from accounts.actions.links import (
    create_first_admin,
    create_setup_link,
    create_sign_in_link,
    find_link,
    has_admin,
    spend_sign_in_link,
)
from accounts.actions.people import add_user, remove_roles, set_roles
from accounts.actions.slack import link_slack, unlink_slack
from accounts.actions.teams import change_team
from accounts.actions.tokens import create_user_token, revoke_token, rotate_token
from accounts.actions.workspaces import add_workspace, rename_workspace

__all__ = [
    "accept_invitation",
    "add_agent",
    "add_user",
    "add_workspace",
    "change_agent",
    "change_team",
    "create_agent_token",
    "create_first_admin",
    "create_setup_link",
    "create_sign_in_link",
    "create_user_token",
    "deactivate",
    "deactivate_account",
    "find_invitation",
    "find_link",
    "find_user",
    "has_admin",
    "invite",
    "link_slack",
    "operator",
    "reactivate",
    "remove_roles",
    "rename_workspace",
    "revoke_invitation",
    "revoke_token",
    "rotate_token",
    "set_roles",
    "spend_sign_in_link",
    "unlink_slack",
    "unlock",
]
