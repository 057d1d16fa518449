import sys
from pathlib import Path


def command(name, *arguments):
    return [sys.executable, str(Path(__file__).with_name(f"{name}.py")), *map(str, arguments)]
