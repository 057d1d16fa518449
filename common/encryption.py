"""Secrets that must be read back are stored encrypted, under a key that is not in the database."""

from base64 import urlsafe_b64encode
from functools import cache

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from django.conf import settings


class Undecryptable(ValueError):
    """The stored text was changed, or was encrypted under another secret key."""


def encrypt(text: str) -> str:
    return _cipher(settings.SECRET_KEY).encrypt(text.encode()).decode()


def decrypt(text: str) -> str:
    try:
        return _cipher(settings.SECRET_KEY).decrypt(text.encode()).decode()
    except InvalidToken:
        raise Undecryptable(
            "A stored secret can't be decrypted: the secret key is not the one that it was saved under."
        ) from None


@cache
def _cipher(secret_key: str) -> Fernet:
    key = HKDF(SHA256(), length=32, salt=None, info=b"signoff stored secrets").derive(secret_key.encode())
    return Fernet(urlsafe_b64encode(key))
