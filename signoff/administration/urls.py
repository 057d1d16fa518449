from django.urls import path

from signoff.administration import agents, joining, people, tokens, workspaces

urlpatterns = [
    path("admin", people.people, name="people"),
    path("admin/people/<int:number>", people.person, name="person"),
    path("admin/teams", people.teams, name="teams"),
    path("admin/agents", agents.agents, name="agents"),
    path("admin/agents/<int:number>", agents.agent, name="agent"),
    path("admin/workspaces", workspaces.workspaces, name="workspaces"),
    path("accounts/tokens", tokens.own_tokens, name="own_tokens"),
    path("accounts/invitation/<secret>", joining.invitation, name="invitation"),
]
