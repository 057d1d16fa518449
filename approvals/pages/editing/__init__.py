"""Editing a call. Only `view` knows about calls: the rest turns any JSON value and schema into a form."""
