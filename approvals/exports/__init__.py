"""The history as a file, for the page and the command alike."""
