"""Which names of variables, options, headers and fields say that their value is a secret."""

import re
from functools import lru_cache

LONGEST_NAME = 200

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_ENDING = re.compile(
    r"(password|passwd|passphrase|passcode|secret|token|credentials?|authorization|cookie"
    r"|(api|secret|private|access|account|signing|encryption|master|licen[cs]e|auth|subscription)key"
    r"|secretkeybase|secretstring|clientkeydata|passwordhash)$"
)
_SECRET_WORDS = {"pass", "pwd", "pw", "auth", "cvv", "cvc", "otp", "passwords", "cookies"}
# Words that qualify a secret's name without making it something else: PASSWORD_PROD, token_value.
_QUALIFIERS = re.compile(
    r"value|raw|plain|text|b|base|hex|prod|production|staging|dev|test|live|old|new|confirm\w*"
)
_SWITCH = re.compile(
    r"no|ask|prompt|use|has|is|show|skip|require[sd]?|needs?|enable|disable|allow|include|with"
)
_HARMLESS = re.compile(
    r"(page|next|continuation|pagination|sync|cancel|cancellation|idempotency|request|max|per|stop"
    r"|eos|bos|pad|unk|sep|cls|mask|start|end|first|last|from|to|sell|buy)token$"
    r"|(first|second|single|multi|one|two|render|compiler|proxy|fastcgi|uwsgi|grpc)pass$|^old ?pwd$"
)


def _words(name: str) -> list[str]:
    words = [word.lower() for word in _WORD.findall(name)]
    while len(words) > 1 and _QUALIFIERS.fullmatch(words[-1]):
        words.pop()
    return words


def is_secret_name(name: str) -> bool:
    """The last word decides: `api_token` holds a secret, but `token_file` and `max_tokens` don't."""
    return name != "PWD" and _is_secret_name(name[-LONGEST_NAME:])


@lru_cache(maxsize=4096)
def _is_secret_name(name: str) -> bool:
    words = _words(name)
    joined = "".join(words)
    if not words or _HARMLESS.search(joined) or (_SWITCH.fullmatch(words[0]) and " " not in name):
        return False
    return words[-1] in _SECRET_WORDS or bool(_SECRET_ENDING.search(joined))


def may_be_secret_name(name: str) -> bool:
    """A name such as STRIPE_KEY or `sig`, which holds a secret only if its value looks like one."""
    return bool(_DOUBTFUL.search(name[-LONGEST_NAME:])) and not _PLAIN_KEY.search(name[-LONGEST_NAME:])


_DOUBTFUL = re.compile(r"(?i)(?:key|^sig|signature)$")
_PLAIN_KEY = re.compile(
    r"(?i)(?:pub|public|primary|foreign|partition|sort|cache|object|s3|row|idempotency|issue|host)[_.-]?key$"
)
