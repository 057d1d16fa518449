def mask_text(text: str) -> str:
    return text


def is_secret_name(name: str) -> bool:
    return any(word in name.lower() for word in ("secret", "token", "passw", "api_key"))
