"""Listings that print only ids or names that the system made up, so that `$(…)` of them brings no option."""

import re

from effects.shell.invocation import Invocation, handler
from effects.shell.words import Certainty, Word, unknown

_CONTAINER_NAMES = r"\{\{ ?\.(ID|Names) ?\}\}"
# Names of other kinds, such as roles, can hold blanks and dashes.
_KINDS = r"po|pods?|no|nodes?|ns|namespaces?|svc|services?|deploy|deployments?|jobs?"
_OBJECT_NAMES = r"name|jsonpath=\{(\.items\[[\d*]\])?\.metadata\.name\}"
_SECRET_KIND = re.compile(r"(^|,)(secret|oauth\w*token)", re.IGNORECASE)
_HEALTH_PATHS = r"/(healthz|livez|readyz|version|metrics|api|apis)/?"
_FORGE_NUMBERS = r"\.(\[\d*\] ?\|? ?\.)?(number|databaseId)"
_GO_PLACES = r"GO(PATH|ROOT|BIN|CACHE|MODCACHE|MOD|WORK|TOOLDIR|OS|ARCH|HOSTOS|HOSTARCH)"
_UNIT_IDS = r"MainPID|ExecMainPID|ControlPID|InvocationID|ActiveState|SubState"


def _all_are(pattern: str, words: list[Word]) -> bool:
    return bool(words) and all(word.exact and re.fullmatch(pattern, word.text) for word in words)


def _prints_names(call: Invocation) -> bool:
    match call.names[0]:
        case "kubectl" | "oc":
            is_plain = _all_are(_KINDS, call.operands[:1]) and not call.has("--template")
            return is_plain and _all_are(_OBJECT_NAMES, call.values("-o", "--output"))
        case "gh":
            return not call.has("-t", "--template") and _all_are(_FORGE_NUMBERS, call.values("-q", "--jq"))
        case "go":
            return not call.options and _all_are(_GO_PLACES, call.operands)
        case "systemctl":
            return call.has("--value", "-P") and _all_are(_UNIT_IDS, call.values("-p", "--property", "-P"))
        case "docker" | "podman" | "nerdctl":
            if call.has("--format"):
                return _all_are(_CONTAINER_NAMES, call.values("--format"))
            is_quiet = any(name in ("-q", "--quiet") and not value for name, _, value in call.options)
            return is_quiet and not any(value and not role for _, role, value in call.options)
    return False


@handler("listed_names")
def listed_names(call: Invocation) -> None:
    if _prints_names(call):
        call.output = (unknown("its input", Certainty.NAME),)


@handler("cluster_objects")
def cluster_objects(call: Invocation) -> None:
    """The first operand gives the kinds, unless each is written as KIND/NAME."""
    first = call.operands[:1]
    kinds = call.operands if first and "/" in first[0].text else first
    if any(not word.exact or _SECRET_KIND.search(word.text) for word in kinds):
        call.findings.secret("May show the cluster's secrets.")
    # Other paths can lead into a pod or a node.
    call.unexplained += [word for word in call.values("--raw") if not _all_are(_HEALTH_PATHS, [word])]
    listed_names(call)
