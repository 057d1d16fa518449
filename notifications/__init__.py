import pkgutil
from importlib.util import find_spec


def channel_apps() -> list[str]:
    """Every folder here that has a `channel.py`."""
    folders = [f"{__name__}.{each.name}" for each in pkgutil.iter_modules(__path__) if each.ispkg]
    return [name for name in folders if find_spec(f"{name}.channel")]
