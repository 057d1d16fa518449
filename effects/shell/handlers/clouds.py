"""aws, gcloud and az have too many commands to list, so they are judged by their verbs."""

import re

from effects.shell.invocation import Invocation, handler
from effects.shell.words import Word

# An effect, and the verbs that have it, each with its wording.
_VERBS = {
    "read": "list:Lists describe:Describes get:Shows show:Shows search:Searches lookup:Searches"
    " filter:Searches query:Searches scan:Searches read:Reads tail:Follows head:Describes exists:Checks"
    " wait:Awaits",
    "write": "create:Creates update:Changes modify:Changes set:Sets put:Sets add:Adds patch:Changes tag:Tags"
    " untag:Untags attach:Attaches detach:Detaches associate:Links disassociate:Unlinks enable:Enables"
    " disable:Disables start:Starts stop:Stops restart:Restarts reboot:Restarts resize:Resizes scale:Scales"
    " register:Registers authorize:Opens revoke:Revokes copy:Copies allocate:Reserves cancel:Cancels"
    " deallocate:Stops suspend:Suspends resume:Resumes upgrade:Upgrades import:Imports change:Changes"
    " rotate:Rotates download:Downloads install:Installs",
    "run": "run:Runs invoke:Runs execute:Runs call:Runs",
    "send": "send:Sends publish:Publishes upload:Uploads deploy:Deploys submit:Submits push:Uploads",
    "pay": "purchase:Buys",
    "overwrite": "restore:Restores reset:Resets replace:Replaces",
    "delete": "delete:Deletes terminate:Destroys destroy:Destroys remove:Removes purge:Erases"
    " deregister:Removes release:Releases",
}
VERBS = {
    verb: (effect, wording)
    for effect, verbs in _VERBS.items()
    for verb, wording in (pair.split(":") for pair in verbs.split())
}
_HOLDS_SECRETS = re.compile(
    r"secret|password|credential|token|(?<!public-)\bkeys?\b|connection-?string|parameter|appsettings|login"
    r"|publishing|\bsas\b|access-details|user-data|instance-attribute|function|task-definition|variable"
    r"|presigned|-uris|auth|launch-template|connection|decrypt"
)
# Lists of names, without their values.
_NAMES_ONLY = re.compile(
    r"(keyvault secret|secrets( versions)?|functionapp|kms keys) list|secrets describe|iam list-access-keys"
    r"|secretsmanager (list-secrets|describe-secret)|ssm describe-parameters|kms (list-keys|describe-key)"
    r"|ec2 describe-key-pairs|ecs list-task-definitions"
)
# They sound like reads, but write a file, or start or change something.
_NOT_A_READ = re.compile(
    r"(emr get|timestream-query query|(?!dynamodb).* scan.*)|.* get-(game-session-log"
    r"|object|object-torrent|job-output|export|sdk|media.*|(latest-)?configuration|thing-shadow|clip|map-.*"
    r"|package-version-asset|snapshot-block|raw-message-content|image-(frame|set-metadata)|read-set|reference"
    r"|tile|resource-position|position-estimate|introspection-schema|profile|work-unit-results|sprites|glyphs"
    r"|static-map|style-descriptor|credentials|kubeconfig|.*-kubeconfig|id|.*-verification-code)"
)
# They only read, although their verb can mean more elsewhere.
_ALSO_READS = re.compile(r"check-name|check-.*-availability|simulate-.*-policy|validate-template")
_NAMES_A_FILE = re.compile(r"-f|--(.*-)?(file|dir|directory)|--.*-folder")
_NAMING = re.compile(r"-n|--(.*-)?(name|ids?|identifier|arn|bucket|url|cluster|service|resource)s?|--key")
_FETCHED = re.compile(r"(^|=)https?://(?!sqs\.[a-z]{2}-[a-z]+-\d\.amazonaws\.com/)")
_LOADED = re.compile(r"(?:^|@=|^--[\w-]+=)fileb?://")
# In gcloud, a name can follow the verb. So only a group may stand between the service and a verb that reads:
# a plural, or one of these.
_GCLOUD_GROUP = re.compile(
    r"((access|backend|disk|dns|domain|firewall|forwarding|health|http-health|instance|machine|managed|network"
    r"|node|org|record|resource|security|service|ssh|ssl|target|target-https?|url|vpn|worker|accelerator"
    r"|network-endpoint|workflow|autoscaling|public|sole|interconnect|workload-identity)-)?[a-z]{2,}(?<![su])s"
    r"|application-default|docker|managed|unmanaged|project-info|os-login|nats|vpc-access"
)
# The few az commands that take a name without an option.
_AZ_TAKES_A_NAME = {"build", "run", "push", "set", "unset", "find", "ssh", "pack", "scenario", "init", "next"}


def _describe(call: Invocation, cloud: str, groups: list[str], action: str, names: list[Word]) -> None:
    verb, _, noun = action.removeprefix("batch-").removeprefix("admin-").partition("-")
    command = " ".join([*groups, action])
    if _ALSO_READS.fullmatch(action):
        call.findings.add("read", (f"Asks {cloud} to ", call.scope.where), action.replace("-", " "))
    elif verb not in VERBS or _NOT_A_READ.fullmatch(command):
        call.findings.add("run", ("Runs ", call.scope.where), call.line)
    else:
        effect, wording = VERBS[verb]
        thing = " ".join([*groups, *noun.split("-"), *(name.text for name in names)])
        group = call.value("-g", "--resource-group", "--project", "--profile")
        after = f" in {cloud}{f' ({group.text})' if group else ''}{call.scope.where}"
        call.findings.add(effect, (f"{wording} ", after), thing, known=all(name.exact for name in names))
        if effect == "read":
            call.unexplained += [
                Word(each.name) for each in call.options if _NAMES_A_FILE.fullmatch(each.name)
            ]
    may_show = VERBS.get(verb, ("read",))[0] == "read" or verb == "create"
    if may_show and _HOLDS_SECRETS.search(command) and not _NAMES_ONLY.fullmatch(command):
        call.findings.secret(f"{call.names[0]} {command} may show secrets.")


def _named(call: Invocation) -> list[Word]:
    """The values of options such as --name and --instance-ids."""
    names, is_naming = [], False
    for word in call.words:
        if word.text.startswith("-"):
            option, equals, value = word.text.partition("=")
            is_naming = bool(_NAMING.fullmatch(option))
            names += [Word(value)] if is_naming and equals else []
        elif is_naming:
            names.append(word)
    return names


def _leading(call: Invocation) -> list[Word]:
    """The operands before the first option that we don't know, and that could take one of them."""
    operands, leading = {id(word) for word in call.operands}, []
    for word in call.words[1:]:
        if id(word) in operands:
            leading.append(word)
        elif word.text.startswith("-") and word.text.partition("=")[0] not in call.program.options:
            break
    return leading


def _shows_help(call: Invocation, *endings: str) -> bool:
    """Says so, if only the names of commands come before the request for help."""
    *before, last = call.words
    texts = [word.text for word in before]
    if last.text not in endings or not all(word.exact and word.is_tame for word in before):
        return False
    call.findings.add("read", "Shows the help of {}", " ".join(texts))
    return True


def _check_loaded_files(call: Invocation, marker: re.Pattern[str]) -> None:
    for word in call.words:
        if found := marker.search(word.text[: word.fixed]):
            call.touch("upload", word.after(found.end()))
        elif word.fixed == 0 and not word.is_number:
            call.findings.doubt(f"{call.names[0]} would send a file's content if {word.text} named one.")


@handler("aws")
def aws(call: Invocation) -> None:
    service, action = call.names[1:]
    if len(call.words) <= 4 and _shows_help(call, "help"):
        return
    _describe(call, "AWS", [service], action, _named(call))
    _check_loaded_files(call, _LOADED)
    # Version 1 fetches any value that is an address.
    call.unexplained += [word for word in call.words if _FETCHED.search(word.text)]
    if action.startswith("get-"):  # a word that belongs to no option is a file to write
        option, count = "", 0
        for word in call.words[3:]:
            is_option = word.text.startswith("--")
            option, count = (word.text, int("=" in word.text)) if is_option else (option, count + 1)
            if not is_option and (not option or (count > 1 and not option.endswith("s"))):
                call.unexplained.append(word)


@handler("gcloud")
def gcloud(call: Invocation) -> None:
    if _shows_help(call, "--help", "-h"):
        return
    words = _leading(call)
    words = words[1:] if words and words[0].text in ("alpha", "beta") else words
    texts = [word.text for word in words]
    place = next((n for n, text in enumerate(texts) if n and not _GCLOUD_GROUP.fullmatch(text)), 0)
    if not place or texts[place].partition("-")[0] not in VERBS:
        # Past a group that we don't know, only a verb that does more than read can be believed.
        graver = (n for n, text in enumerate(texts) if n and VERBS.get(text, ("",))[0] == "delete")
        place = next(graver, place)
    if not place or not all(word.exact for word in words[: place + 1]) or texts[0] in ("docker", "meta"):
        call.findings.add("run", ("Runs ", call.scope.where), call.line)
        return
    _describe(call, "Google Cloud", texts[:place], texts[place], words[place + 1 :])


@handler("az")
def az(call: Invocation) -> None:
    if _shows_help(call, "--help", "-h"):
        return
    words = _leading(call)
    *groups, action = [word.text for word in words] or [""]
    # An option such as --name takes one word, and --ids many, so none after the first can be the verb.
    is_in_order = all(word is other for word, other in zip(words, call.words[1:], strict=False))
    if not (groups and is_in_order and all(word.exact for word in words)) or _AZ_TAKES_A_NAME & set(groups):
        call.findings.add("run", ("Runs ", call.scope.where), call.line)
        return
    _describe(call, "Azure", groups, action, _named(call))
    _check_loaded_files(call, re.compile(r"(^|=)@"))
