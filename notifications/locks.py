from django.db import connection

# For a holder whose machine vanishes. Longer than any one message can take.
LONGEST_SILENCE = "3min"


def take(name: str) -> bool:
    """Tries for a lock that lasts until the transaction ends. It covers no row, and a killed holder's is
    free at once."""
    with connection.cursor() as cursor:
        cursor.execute(
            """SELECT pg_try_advisory_xact_lock(hashtextextended(%s, 0)),
            set_config('idle_in_transaction_session_timeout', %s, true)""",
            [f"notifications:{name}", LONGEST_SILENCE],
        )
        return bool(cursor.fetchone()[0])


def before_changing_many() -> None:
    """Waits for its turn: two transactions that each change many deliveries could deadlock.

    Never hold it while sending.
    """
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended('notifications:changing', 0))")
