"""The address of a transaction pooler, if there is one. No Django here."""

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

from signoff import environment
from signoff.datadir import SetupError, outside_database_url


def pooler_url() -> str:
    url = environment.text("SIGNOFF_POOLER_URL")
    if url and not outside_database_url():
        raise SetupError(
            "SIGNOFF_POOLER_URL needs SIGNOFF_DATABASE_URL too, as the direct way to PostgreSQL."
        )
    try:
        conninfo_to_dict(url)
    except ProgrammingError:  # Its message would quote the password.
        raise SetupError(
            "SIGNOFF_POOLER_URL must look like postgresql://user:password@host/signoff."
        ) from None
    return url
