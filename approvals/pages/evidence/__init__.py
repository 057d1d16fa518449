"""A call's evidence on a page: the findings, with the words of the masked evidence."""
