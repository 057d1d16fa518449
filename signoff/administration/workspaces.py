from django.http import HttpResponse

from accounts import actions
from accounts.pages import WORKSPACE_KEY, PageRequest
from signoff.administration.forms import admin_page, respond


@admin_page
def workspaces(request: PageRequest) -> HttpResponse:
    name = request.POST.get("name", "")

    def create() -> str:
        workspace = actions.add_workspace(name, founder=request.actor)
        request.session[WORKSPACE_KEY] = workspace.pk
        return f"You are now in {workspace}. The account menu switches between workspaces."

    def rename() -> str:
        return f"This workspace is now called {actions.rename_workspace(request.actor, name)}."

    return respond(request, "workspaces", {"tab": "workspaces"}, {"create": create, "rename": rename})
