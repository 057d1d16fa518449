"""redis-cli. Its commands are not in `programs/`, as they come in any letter case, or as input."""

import re
from fnmatch import fnmatchcase

from effects.shell.handlers.databases import client_command, place, standard_input
from effects.shell.invocation import Invocation, handler
from effects.shell.words import Word

# (commands, with _ before a subcommand; verb; words before the target; which arguments are the target)
_FIRST, _ALL = slice(1), slice(None)
_GROUPS = [
    (
        """get getrange strlen substr getbit bitcount bitpos bitfield_ro type ttl pttl expiretime
        pexpiretime dump hget hmget hgetall hkeys hvals hlen hexists hstrlen hscan hrandfield httl lrange
        llen lindex lpos smembers sismember smismember scard srandmember sscan zrange zrevrange
        zrangebyscore zrevrangebyscore zrangebylex zrevrangebylex zscore zmscore zrank zrevrank zcard zcount
        zlexcount zscan zrandmember xrange xrevrange xlen xpending xinfo_stream xinfo_groups xinfo_consumers
        geopos geodist geohash geosearch sort_ro memory_usage object_encoding object_freq object_idletime
        object_refcount json.get json.type json.objkeys json.arrlen ft.search ft.info ts.get ts.range
        ts.info""",
        "read",
        "Reads the key ",
        _FIRST,
    ),
    ("mget exists sinter sunion sdiff pfcount", "read", "Reads the key ", _ALL),
    ("keys", "read", "Lists the keys that match ", _FIRST),
    (
        """set setnx setex psetex setrange setbit append getset getex incr incrby incrbyfloat decr decrby
        mset msetnx hset hsetnx hmset hincrby hincrbyfloat lpush rpush lpushx rpushx lset linsert lmove
        rpoplpush sadd smove zadd zincrby xadd xack pfadd geoadd persist rename renamenx copy move restore
        json.set sinterstore sunionstore sdiffstore zunionstore zinterstore""",
        "write",
        "Changes the key ",
        _FIRST,
    ),
    ("expire pexpire expireat pexpireat", "write", "Sets an expiry time for the key ", _FIRST),
    ("del unlink getdel json.del", "delete", "Deletes the key ", _ALL),
    (
        """hdel lrem ltrim lpop rpop blpop brpop spop srem zrem zpopmin zpopmax zremrangebyscore
        zremrangebyrank zremrangebylex xdel xtrim""",
        "delete",
        "Deletes entries from the key ",
        _FIRST,
    ),
    ("publish spublish", "send", "Publishes a message to the channel ", _FIRST),
    ("config_set", "write", "Changes the Redis setting ", _FIRST),
    ("config_get", "read", "Shows the Redis setting ", _ALL),
]
_COMMANDS = {name: (verb, says, which) for names, verb, says, which in _GROUPS for name in names.split()}
_REPORTS = re.compile(
    r"ping|echo|info|dbsize|time|lastsave|role|scan|randomkey|select|quit|slowlog_(get|len)|acl_(whoami|users)"
    r"|client_(list|info|id|getname)|memory_(stats|doctor)|latency_(latest|history|doctor)|module_list|ft\._list"
    r"|cluster_(info|nodes|slots|shards|keyslot|myid)|command_(count|info|docs)|pubsub_(channels|numsub|numpat)"
)
_UPKEEP = re.compile(
    r"save|bgsave|bgrewriteaof|shutdown|config_(rewrite|resetstat)|client_(kill|pause)|slowlog_reset"
)
_GROUPED = {
    "config",
    "client",
    "memory",
    "latency",
    "cluster",
    "command",
    "pubsub",
    "slowlog",
    "acl",
    "object",
}
_GROUPED |= {"xinfo", "module"}
_PASSWORDS = ("requirepass", "masterauth", "primaryauth", "tls-key-file-pass", "tls-client-key-file-pass")
_SURVEYS = ("--scan", "--bigkeys", "--memkeys", "--hotkeys", "--stat", "--latency", "--latency-history")


@handler("redis")
def redis(call: Invocation) -> None:
    where = place(call, call.value("-u", "-n"), call.value("-h"))
    if call.has(*_SURVEYS):
        call.findings.add("read", ("Surveys ", where), "the keys of Redis")
    if call.operands:
        _command(call, call.operands, where)
    elif not call.has(*_SURVEYS, "--rdb", "--eval"):
        given = standard_input(call)
        if not given.exact:
            call.findings.unknown(("Runs Redis commands from ", where), "its input")
        for line in given.text.split("\n") if given.exact else ():
            call.walker.spend()
            if words := line.split():
                _command(call, [Word(each) for each in words], where)


def _command(call: Invocation, words: list[Word], where: str) -> None:
    count = 2 if words[0].text.lower() in _GROUPED else 1
    name = "_".join(word.text.lower() if word.exact else "?" for word in words[:count])
    arguments, line = words[count:], " ".join(word.text for word in words)
    if name in _COMMANDS:
        verb, says, which = _COMMANDS[name]
        for word in arguments[which] or [Word("(unnamed)")]:
            call.findings.add(verb, (says, where), word.text, known=word.exact, lasting=verb == "write")
        if name == "config_get" and (call.has("-x") or any(map(_may_name_a_password, arguments))):
            call.findings.secret("Shows Redis settings that may hold passwords.")
    elif name in ("flushall", "flushdb"):
        what = "every key of every database" if name == "flushall" else "every key"
        call.findings.add("delete", ("Deletes ", f" of Redis{where}" if name == "flushdb" else where), what)
    elif _REPORTS.fullmatch(name):
        call.findings.add("read", ("Asks Redis for ", where), line)
    elif _UPKEEP.fullmatch(name):
        call.findings.add("write", ("Tells Redis to ", where), line, lasting=True)
    else:
        client_command(call, line, where)


def _may_name_a_password(word: Word) -> bool:
    pattern = word.text.lower()
    return not (word.exact and re.fullmatch(r"[\w*-]{1,60}", pattern)) or any(
        fnmatchcase(name, pattern) for name in _PASSWORDS
    )
