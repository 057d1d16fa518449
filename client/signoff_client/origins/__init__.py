"""Where a call's recipients, URLs, accounts and paths came from: the user, or only a tool's result."""
