from types import SimpleNamespace

import pytest
from django.db import transaction
from django.test import override_settings

from accounts import access, actions
from accounts.models import Membership, Team, User, Workspace
from common.errors import Conflict


def test_a_workspace_is_created_and_renamed(team, new_team, admin, desk):
    path = "/admin/workspaces"
    assert desk.post(path, "create", name=f"{team.name} two") == 302
    founded = Membership.objects.get(workspace__name=f"{team.name} two")
    assert (founded.user.email, founded.roles) == (admin.name, ["admin", "auditor", "reviewer"])
    # The session has moved on, but this form was made in the first.
    assert desk.post(path, "rename", name=f" {team.name}  one ") == 302
    for taken in (new_team().name.upper(), "Default"):
        assert desk.post(path, "rename", name=taken) == 409
        assert f'value="{taken}"' in desk.text
    assert Workspace.objects.get(pk=team.id).name == f"{team.name} one"


def test_the_default_workspace_is_still_found_under_another_name(server):
    first = actions.operator()
    with transaction.atomic():
        actions.rename_workspace(first, "Head office")
        assert actions.operator() == actions.operator("default") == actions.operator("head office") == first
        with pytest.raises(Conflict):
            actions.add_workspace("default")
        transaction.set_rollback(True)


def test_an_admin_can_t_take_a_name_that_groups_are_mapped_to(team, admin):
    actor = access.person(User.objects.get(email=admin.name), team.id, "browser")
    with override_settings(OIDC=SimpleNamespace(rules=[SimpleNamespace(workspace="Payments")])):
        with pytest.raises(Conflict, match="Single sign-on"):
            actions.add_workspace("payments", founder=actor)
        with pytest.raises(Conflict, match="Single sign-on"):
            actions.rename_workspace(actor, "PAYMENTS")


def test_someone_without_a_role_is_given_one_and_a_team(team, new_team, desk, browse, address):
    Membership.objects.create(workspace_id=team.id, user=User.objects.create(email=address), roles=[])
    newcomer = SimpleNamespace(name=address)
    theirs = browse(newcomer)
    assert theirs.get("/") == 403
    desk.get("/admin")
    assert "No role yet" in desk.text
    assert desk.about(newcomer, "roles", role="reviewer") == 302
    assert theirs.get("/") == 200

    assert desk.post("/admin/teams", "seat", name="Ops", email=address) == 302
    assert desk.post("/admin/teams", "seat", name="Ops", email=new_team().person("admin").name) == 404
    members = Team.objects.get(workspace=team.id).members
    assert [each.email for each in members.all()] == [address]
    assert desk.post("/admin/teams", "unseat", name="Ops", email=address) == 302
    assert not members.exists()
