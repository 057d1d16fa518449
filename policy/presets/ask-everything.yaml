# Ask about everything. Even a plain read goes to a person, unless you add a rule that allows it.
reads: ask
unlisted_tools: ask
rules: []
