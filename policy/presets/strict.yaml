# Strict, the default. A read that touches nothing secret passes, and everything else goes to a person.
reads: allow
unlisted_tools: ask
rules: []
