"""An agent's evidence: its format, and what Signoff can check of it. Pure, so that it can run elsewhere."""
