"""Commands, files and mail that go to another machine or into a container."""

import re

from effects.shell import files
from effects.shell.arguments import sort_arguments
from effects.shell.handlers.builtins import assign_word
from effects.shell.handlers.roles import run_input, run_shell_code
from effects.shell.handlers.web import host
from effects.shell.invocation import Invocation, handler, role
from effects.shell.scope import Scope
from effects.shell.words import Certainty, Word, spaced, unknown

_ELSEWHERE = re.compile(r"[^/:]++:")
_SSH_RUNS_CODE = re.compile(r"\s*(\w*command|include|match|\w*provider|xauthlocation)\b", re.IGNORECASE)
_SSH_REDIRECTS = re.compile(r"\s*(hostname|proxyjump|\w*forward)\b", re.IGNORECASE)
_RECIPIENTS = re.compile(r"^(?:resent-)?(to|cc|bcc):(.*(?:\n[ \t].*)*)", re.IGNORECASE | re.MULTILINE)
_MAILS = {"to": "Sends an email to ", "cc": "Sends a copy to ", "bcc": "Sends a hidden copy to "}
_CONTAINER_TOOLS = {"docker", "podman", "nerdctl", "kubectl", "oc"}


@role("ssh_option")
def ssh_option(call: Invocation, word: Word) -> None:
    if not word.exact or _SSH_RUNS_CODE.match(word.text):
        call.findings.add("run", ("Runs code named by ", call.scope.where), word.text, known=word.exact)
        call.findings.warn(f"The option {word.text} can run a program.")
    elif _SSH_REDIRECTS.match(word.text):
        call.findings.warn(f"The option {word.text} changes where the connection goes.")


@handler("ssh")
def ssh(call: Invocation) -> None:
    if not call.operands:
        call.findings.unknown(("Runs ", call.scope.where), call.line)
        return
    machine, *rest = call.operands
    # Options may also follow the host.
    later = Invocation(call.walker, call.scope, call.stdin, call.program, [machine, *rest], call.names)
    sort_arguments(later)
    for option in later.values("-o"):
        ssh_option(call, option)
    call.options += later.options
    call.findings.add("fetch", ("Connects to ", call.scope.where), machine.text, known=machine.exact)
    host(call, machine)
    for tunnel in call.values("-L", "-R", "-D", "-W", "-w"):
        call.findings.add("send", ("Opens the tunnel ", f" through {machine.text}"), tunnel.text)
    call.scope = Scope("~", where=f" on {machine.text}{call.scope.where}")
    if later.operands:
        run_shell_code(call, spaced(later.operands), [], bash=True)
    elif len(call.stdin) == 1 and call.stdin[0].exact:
        script, call.stdin = call.stdin[0], ()
        run_shell_code(call, script, [], bash=True)
    elif not call.has("-N", "-W", "-O", "-G"):
        run_input(call, "shell", call.stdin)


@role("place")
def place(call: Invocation, word: Word) -> None:
    """A path here, or one elsewhere such as host:path or s3://bucket/key."""
    if not _ELSEWHERE.match(word.text):
        call.paths.append(("place", word))


@handler("transfer")
def transfer(call: Invocation) -> None:
    """Copies all places but the last to the last."""
    findings, where, program = call.findings, call.scope.where, call.names[0]
    if len(call.operands) < 2:
        findings.unknown(("Runs ", where), call.line)
        return
    *sources, goal = call.operands
    here = {id(word) for _, word in call.paths}
    names = [files.locate(call.scope, word).text if id(word) in here else word.text for word in call.operands]
    is_trial = call.has("--dry-run", "--dryrun") or (program in ("rsync", "rclone") and call.has("-n"))
    # A download from a machine that is spelled out is a plain write.
    is_download = (
        id(goal) in here and not is_trial and all(word.certainty == Certainty.EXACT for word in sources)
    )
    if program in ("rsync", "scp", "rclone"):
        for word in call.operands:
            if id(word) not in here:
                if not is_download:
                    findings.add("fetch", ("Connects to ", where), _machine(word.text), known=word.is_placed)
            elif not word.is_placed and "/" not in word.text[: word.fixed]:
                call.unexplained.append(word)  # it could turn out to name a host
    if is_trial:
        findings.add("read", ("Shows what would be copied to ", where), names[-1], known=goal.is_placed)
        return
    if goal.text == "-" and call.names[-1] == "cp" and program in ("aws", "gsutil", "gcloud"):
        for source in sources:
            findings.add("read", ("Reads ", where), source.text, known=source.is_placed)
            files.check(call.walker, call.scope, source, "read", "tree")
        return
    doing = "Moves " if call.names[-1] in ("mv", "move", "moveto") else "Copies "
    leaves = id(goal) not in here and program not in _CONTAINER_TOOLS
    for source, name in zip(sources, names, strict=False):
        call.walker.spend()
        says = "Uploads " if leaves and id(source) in here else doing, f" to {names[-1]}{where}"
        findings.add("send" if leaves else "write", says, name, known=source.is_placed, lasting=not leaves)
        if id(source) in here:
            files.check(call.walker, call.scope, source, "read", "tree")
        else:
            findings.check_path("read", source.text.rpartition(":")[2], "content", local=False)
            if id(goal) in here:
                call.walker.downloads |= {names[-1], f"{names[-1]}/{source.text.rpartition('/')[2]}"}
    if id(goal) in here:
        files.check(call.walker, call.scope, goal, "write", "name")


def _machine(place: str) -> str:
    return place.split("/")[2] if "://" in place else place.partition(":")[0]


@role("attachment")
def attachment(call: Invocation, word: Word) -> None:
    """To some mail programs, -a adds a header; to others, a file."""
    if ":" in word.text:
        _mail_by_headers(call, word.text)
    else:
        call.touch("upload", word)


def _mail(call: Invocation, field: str, recipients: Word) -> None:
    for each in filter(None, map(str.strip, recipients.text.split(","))):
        call.walker.spend()
        call.findings.add("send", (_MAILS[field], call.scope.where), each, known=recipients.exact)


def _mail_by_headers(call: Invocation, message: str) -> None:
    for field, recipients in _RECIPIENTS.findall(message.replace("\r\n", "\n").partition("\n\n")[0]):
        _mail(call, field.lower(), Word(recipients))


@handler("mail")
def mail(call: Invocation) -> None:
    since = len(call.findings.found)
    listed = {"to": call.operands, "cc": call.values("-c", "--cc"), "bcc": call.values("-b", "--bcc")}
    for field, words in listed.items():
        for word in words:
            _mail(call, field, word)
    if call.has("-t", "--read-recipients"):
        if len(call.stdin) == 1:
            _mail_by_headers(call, call.stdin[0].text)
        if len(call.stdin) != 1 or not call.stdin[0].exact:
            _mail(call, "to", unknown("whoever the message names"))
    if len(call.findings.found) == since:
        call.findings.unknown(("Runs ", call.scope.where), call.line)


@role("environment")
def environment(call: Invocation, word: Word) -> None:
    """NAME=value for a command in a container."""
    assign_word(call, word, exported=True)


@role("mount")
def mount(call: Invocation, word: Word) -> None:
    """HOST:CONTAINER[:ro], or --mount's type=bind,source=HOST,…"""
    named = re.search(r"(?:^|,)(?:source|src)=([^,]*)", word.text)
    source = named[1] if named else word.text.partition(":")[0]
    if source.startswith(("/", ".", "~", "$")):
        path = files.locate(call.scope, Word(source)).text if source[0] != "$" else source
        access = "read" if re.search(r"[:,](ro|readonly)\b", word.text) else "change"
        call.findings.warn(f"The container can {access} {path}.")
        call.findings.check_path("read", path, "tree", local=False)
        if source.endswith(("docker.sock", "podman.sock")):
            call.findings.warn("The container gets full control of this machine.")


@handler("new_container")
def new_container(call: Invocation) -> None:
    """The image decides what becomes of the command, so this is never less than opaque."""
    if not call.operands:
        return
    image, *command = call.operands
    if entrypoint := call.value("--entrypoint"):
        command = [entrypoint, *command]
    if command and not command[0].text.startswith("-"):
        call.run(command, Scope(".", where=f" in the new {image.text} container{call.scope.where}"))


@handler("pod_command")
def pod_command(call: Invocation) -> None:
    """kubectl ignores what stands between the pod and `--`."""
    command = call.operands[1 if call.before_dashes is None else call.before_dashes :]
    if command:
        call.run(command)
    if not command or call.before_dashes == 0 or call.operands[0].many:
        call.findings.unknown("Runs {}", call.line)


@handler("compose")
def compose(call: Invocation) -> None:
    """docker-compose is docker compose."""
    call.run([*map(Word, call.names[0].split("-")), *call.operands])
