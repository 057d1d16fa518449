"""What the tables share."""

from typing import Any

from django.db import models

from common import exactjson


def key_to(model: type[models.Model], **options: Any) -> Any:
    # A composite key guards these columns. A second constraint each would lock busy parent rows.
    return models.ForeignKey(model, models.DO_NOTHING, db_constraint=False, db_index=False, **options)


def parsed(text: str | None) -> Any:
    return None if text is None else exactjson.loads(text)
