"""Which paths hold secrets, judged by name alone. Letter case is ignored, as macOS and Windows ignore it."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from effects.paths import is_disk

# Files and folders that are secret wherever they lie.
NAMES = """
.env .env.local .env.production .envrc .dev.vars .flaskenv .ssh .gnupg .aws .azure .kube .oci
.password-store .netrc _netrc .pgpass .my.cnf .mylogin.cnf .npmrc .yarnrc.yml .pypirc .git-credentials
.htpasswd .vault-token .vault_pass .s3cfg .boto .dockercfg .terraformrc .databrickscfg .claude.json
.authinfo .bash_history .zsh_history .psql_history .mysql_history .python_history .secrets .token id_rsa
id_dsa id_ecdsa id_ed25519 secret_key kubeconfig credentials secrets
""".split()
EXTENSIONS = "pem key p12 pfx p8 jks keystore ppk kdbx keytab gpg tfstate tfvars env ovpn keychain-db".split()
_NAME = re.compile(
    r"\.env[._-].*|id_(rsa|dsa|ecdsa|ed25519).*|ssh_host_.*_key|.*\.tfstate\..*|wp-config\.php"
    r"|(.*[._-])?(secrets?|credentials?|passwords?|api[_-]?keys?|private[_-]?key|service[_-]?account)"
    r"([._-].*)?\.(json|ya?ml|toml|ini|txt|csv|cfg|conf|xml|properties|db)|(.*[._-])?(token|auth)\.(json|txt)"
)
_PUBLIC = re.compile(r"\.env[._-](example|sample|template|dist)|.*\.pub")
_NAME_SET = frozenset(NAMES)

# Places that are secret, with all below them. A recursive search of any folder above one reaches it.
HOMES = ("/root", "/home/*", "/users/*", "/var/root")
IN_HOME = """
.ssh .config/gcloud .config/gh .config/hub .config/op .config/rclone .config/sops .config/doctl
.config/containers .config/google-chrome .config/chromium .config/github-copilot .mozilla .docker
.m2/settings.xml .gradle/gradle.properties .terraform.d .cache/huggingface/token .local/share/keyrings
library/keychains library/cookies .local/share/signoff
""".split()
IN_HOME += ["library/application support/signoff", "library/application support/google/chrome"]
IN_SYSTEM = """
/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/master.passwd /etc/environment /etc/ssl/private
/etc/kubernetes /etc/wireguard /etc/letsencrypt /etc/networkmanager/system-connections /etc/mysql/debian.cnf
/etc/rancher /run/secrets /var/run/secrets /var/lib/signoff /proc/*/environ /proc/*/mem /proc/*/root
/proc/*/cwd /proc/*/fd /proc/*/task /proc/kcore /dev/mem /dev/fd/*/*
""".split()
_STORES = [
    tuple(place.strip("/").split("/"))
    for place in (*IN_SYSTEM, *(f"{home}/{place}" for home in HOMES for place in IN_HOME))
]
_WILDCARD = re.compile(r"[*?\[]")
_ONE_KIND = re.compile(r"\*\.(json|yml|cnf)")
_BRACKETS = re.compile(r"\[.*\]")
LONGEST_PATH = 4096


def holds_secrets(path: str, *, glob: bool, recursive: bool, private_folders: Sequence[str]) -> bool:
    """`path` is resolved. With `glob`, it is a pattern, where `**` is any number of folders."""
    if len(path) > LONGEST_PATH or is_disk(path):
        return True
    names = path.lower().strip("/").split("/")
    if any(_is_secret_name(name, glob) for name in names):
        return True
    if glob and (deep := next((n for n, name in enumerate(names) if "**" in name), None)) is not None:
        names, recursive = names[:deep], True
    stores = _stores(tuple(private_folders))
    for place in _places(path, names):
        first = place[0] if place else ""
        is_open = not first or (glob and _WILDCARD.search(first))
        for store in stores[""] if is_open else stores.get(first, ()):
            if (recursive or len(place) >= len(store)) and all(
                wanted in ("*", name) or (glob and _may_match(wanted, name))
                for wanted, name in zip(store, place, strict=False)
            ):
                return True
    return False


def _places(path: str, names: list[str]) -> list[list[str]]:
    """Where the path may lie, as names from the root."""
    names = [name for name in names if name]
    if ".." in names:  # it climbs out of a folder that we can't place
        rest = names[len(names) - names[::-1].index("..") :]
        return [rest, ["home", *rest], ["root", *rest]]
    if path.startswith("~"):
        return [["root", *names[1:]]]
    if path.startswith("/private/") or path[1:3] == ":/":
        return [names[1:]]
    return [names] if path.startswith("/") else []


@lru_cache(maxsize=8)
def _stores(private_folders: tuple[str, ...]) -> dict[str, list[tuple[str, ...]]]:
    """By their first name, and all of them under ""."""
    stores = list(_STORES)
    for folder in private_folders:
        names = tuple(folder.lower().strip("/").split("/"))
        stores.append(names)
        if names[0] in ("home", "users"):  # so that it is also found as ~/...
            stores.append(("root", *names[2:]))
    grouped = {"": stores}
    for store in stores:
        grouped.setdefault(store[0], []).append(store)
    return grouped


@lru_cache(maxsize=1024)
def _is_secret_name(name: str, glob: bool) -> bool:
    _, dot, extension = name.rpartition(".")
    if len(name) > 255 or name in _NAME_SET or (dot and extension in EXTENSIONS) or _NAME.fullmatch(name):
        return not _PUBLIC.fullmatch(name)
    # A bare * is no search for secrets, although one may be among what it finds.
    if not glob or not _WILDCARD.search(name) or name in ("*", "**", "*.*"):
        return False
    if (
        dot
        and extension.strip("*")
        and _WILDCARD.search(extension)
        and any(_may_match(each, extension) for each in EXTENSIONS)
    ):
        return True
    if _ONE_KIND.fullmatch(name):  # *.json is about a kind of file, although .claude.json is one
        return False
    return any(_may_match(each, name) for each in NAMES)


def _may_match(name: str, pattern: str) -> bool:
    # Shells have more kinds of brackets than fnmatch, so any stand for anything.
    return fnmatchcase(name, _BRACKETS.sub("*", pattern))
