"""mongosh. It runs JavaScript, of which only plain calls on `db` with literal arguments are understood."""

import re

from effects.shell.handlers.databases import place, standard_input
from effects.shell.invocation import Invocation, handler
from effects.shell.words import Word

LONGEST_CODE = 5000
_STRING = r"""(?:"[^"\\\n]*+"|'[^'\\\n]*+')"""
# Data only: no name in it but a key can be looked up or called.
_ARGUMENTS = (
    rf"(?::\s*+/[\w ^$.|@-]++/i?|[\s{{}}\[\],:]|{_STRING}|-?[0-9.]++|[\w$]++(?=\s*:)|(?:true|false|null)\b"
    rf"|(?:ObjectId|ISODate|new Date)\({_STRING}?\))*+"
)
_CURSOR = "sort|limit|skip|count|pretty|toArray|project|hint|explain|next|itcount"
_CALL = re.compile(
    rf"(?P<print>(?:print|printjson|(?:E?JSON)\.stringify)\()?db(?:\.getSiblingDB\((?P<database>{_STRING})\))?"
    rf"(?:\.getCollection\((?P<quoted>{_STRING})\)|\.(?P<collection>[A-Za-z]\w*+)(?=\.))?"
    rf"\.(?P<method>\w++)\((?P<arguments>{_ARGUMENTS})\)(?:\s*\.(?:{_CURSOR})\({_ARGUMENTS}\))*+(?(print)\))"
    r"[ \t]*(?:[;\n]\s*|$)"
)
_SHOW = re.compile(r"show (dbs|databases|collections|tables);?")
_READS = re.compile(
    r"find(One)?|count(Documents)?|estimatedDocumentCount|distinct|aggregate|getIndexes|stats|(data|storage|total)Size"
    r"|getCollection(Names|Infos)|getName|version|serverStatus|hello|isMaster|currentOp"
)
_PING = re.compile(r"""[\s{'"]*ping['"]?(\s*:\s*1\s*\})?\s*""")
_WRITES = re.compile(r"insert(One|Many)?|createIndex(es)?|createCollection|renameCollection")
_UPDATES = re.compile(r"update(One|Many)?|replaceOne|findOneAnd(Update|Replace)")
_DELETES = re.compile(r"delete(One|Many)|remove|findOneAndDelete")
# Stages and operators that write, or run code on the server.
_ACTIVE = re.compile(r"\$(out|merge|where|function|accumulator)\b")


@handler("mongo")
def mongo(call: Invocation) -> None:
    scripts = [
        word for word in call.operands if word.text.endswith(("js", "mongodb")) and "://" not in word.text
    ]
    databases = [word for word in call.operands if word not in scripts]
    where = place(call, next(iter(databases), None), call.value("--host"))
    call.unexplained += databases[1:]
    for word in scripts:
        call.touch("script", word)
    given = call.values("--eval")
    for word in given if given or scripts or call.has("-f", "--file") else [standard_input(call)]:
        _code(call, word, where)


def _code(call: Invocation, word: Word, where: str) -> None:
    code, start = word.text.strip(), 0
    if word.exact and (shown := _SHOW.fullmatch(code)):
        call.findings.add("read", ("Lists ", where), f"the {shown[1].replace('dbs', 'databases')}")
        return
    while len(code) <= LONGEST_CODE and (found := _CALL.match(code, start)) and _method(call, found, where):
        call.walker.spend()
        start = found.end()
    if start < len(code) or not word.exact:
        says = "Runs MongoDB code from " if word.fixed == 0 else "Runs MongoDB code: "
        call.findings.unknown((says, where), code)


def _method(call: Invocation, found: re.Match[str], where: str) -> bool:
    """False if it is not understood."""
    method, arguments, add = found["method"], found["arguments"], call.findings.add
    name = found["collection"] or (found["quoted"] or "")[1:-1]
    if found["database"]:
        where = place(call, Word(found["database"][1:-1]), call.value("--host"))
    is_every = method in ("deleteMany", "remove", "updateMany") and re.match(r"\s*(\{\s*\}|$)", arguments)
    if _ACTIVE.search(found[0]):
        return False
    if _READS.fullmatch(method) or (method in ("runCommand", "adminCommand") and _PING.fullmatch(arguments)):
        add("read", ("Reads " if name else "Asks MongoDB for ", where), name or method)
        if "system." in found[0]:
            call.findings.secret("Reads MongoDB's own collections, which may hold passwords.")
    elif method == "dropDatabase":
        add("drop", ("Drops ", where), "every collection")
    elif method == "drop":
        add("drop", ("Drops the collection ", f" and everything in it{where}"), name)
    elif _DELETES.fullmatch(method):
        add("delete", (f"Deletes {'every document' if is_every else 'documents'} of ", where), name)
    elif _UPDATES.fullmatch(method) and is_every:
        add("overwrite", ("Overwrites fields in every document of ", where), name)
    elif _UPDATES.fullmatch(method):
        add("write", ("Changes documents of ", where), name, lasting=True)
    elif _WRITES.fullmatch(method):
        add(
            "write",
            ("Adds documents to " if "insert" in method else "Changes ", where),
            name or "the collections",
        )
    else:
        return False
    return True
