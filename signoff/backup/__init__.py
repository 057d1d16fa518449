"""Backups: `archive` is the file, `tables` moves rows, and `aftermath` makes restored data safe to serve."""
