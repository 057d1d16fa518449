"""The fault run. docs/faults.md has its method."""
