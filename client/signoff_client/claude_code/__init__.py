"""`signoff-agent hook`. Claude Code starts it anew for every event, so each module loads only when needed."""

import sys


def main(argv: list[str]) -> int:
    if argv[:1] in (["install"], ["uninstall"], ["-h"], ["--help"]):
        from .installing import main as set_up

        return set_up(argv)
    try:
        from .hook import answer

        answer(argv)
    except BaseException as error:
        # Claude Code takes any other failure as leave to run the tool.
        print(f"Signoff's hook blocked this: {str(error) or type(error).__name__}", file=sys.stderr)
        return 0 if "--notify-only" in argv else 2
    return 0
