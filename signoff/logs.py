import logging

from effects.masking import mask_text


class Masking(logging.Formatter):
    """An error from a library or from Postgres may quote what an agent sent."""

    def format(self, record: logging.LogRecord) -> str:
        return mask_text(super().format(record))
