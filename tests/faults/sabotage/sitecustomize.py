"""With this folder on its PYTHONPATH, a server takes every second claim for a repeat of the first."""

from importlib.machinery import SourceFileLoader

GUARD = b"request.attempt == call.attempt"
_get_code = SourceFileLoader.get_code


def get_code(loader, name):
    if name != "approvals.actions.executing":
        return _get_code(loader, name)
    source = loader.get_data(loader.path)
    assert GUARD in source, "The guard has been reworded."
    return loader.source_to_code(source.replace(GUARD, b"True"), loader.path)  # never cached


SourceFileLoader.get_code = get_code
