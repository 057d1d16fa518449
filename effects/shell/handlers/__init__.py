"""Code for what `programs/` can't say as data. Every module here is imported, and registers itself."""
