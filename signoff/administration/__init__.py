"""The pages for people, agents, tokens and workspaces. They are up here because invitations are emailed."""
