from django.db import connection


def forget_old_guesses() -> bool:
    """Django clears expired entries only once its cache is full, and counts them all at each write."""
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM signin_cache WHERE expires < now()")
    return False
