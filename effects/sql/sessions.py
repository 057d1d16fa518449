"""Settings and transactions. Harmless ones must match in full: more could follow without a semicolon."""

import re
from collections import Counter

from effects.sql.expressions import look_through
from effects.sql.functions import REPORTING_PRAGMAS
from effects.sql.reading import Reading
from effects.sql.syntax import Tokens, at, keys, skip, take_name, words

_MODES = (
    r"( (isolation level (serializable|repeatable read|read (un)?committed)|read only|(not )?deferrable|,))*"
)
_BEGINS = re.compile(rf"(begin( deferred)?( work| transaction| tran)?|start transaction){_MODES}")
_BEGINS_WRITING = re.compile(
    r"begin (immediate|exclusive)( transaction)?|(begin|start)( transaction)? read write"
)
_ENDS = re.compile(r"(commit|end|rollback|abort)( work| transaction| tran)?")
_SAVEPOINT = re.compile(r"(savepoint|release( savepoint)?|rollback to( savepoint)?) \S+")
_HARMLESS_SETTING = re.compile(
    r"(re)?set (local |session )?(statement_timeout|lock_timeout|idle_in_transaction_session_timeout"
    r"|search_path|timezone|time_zone|time zone|datestyle|intervalstyle|application_name|work_mem|jit"
    r"|client_min_messages|extra_float_digits|enable_(seq|index|indexonly|bitmap)scan|random_page_cost"
    r"|enable_(nestloop|hashjoin|mergejoin|hashagg|sort)|max_parallel_workers_per_gather"
    r"|max_execution_time|group_concat_max_len)(( to| =)? \S+( , \S+)*)?"
    rf"|set (session )?transaction{_MODES}|set names utf8(mb4)?|set nocount (on|off)"
    r"|set (default_)?transaction_read_only (to|=) (on|true)"
)
# Without a value these report a setting. Others, such as optimize, act.
_SETTING_PRAGMAS = words("""
application_id auto_vacuum automatic_index busy_timeout cache_size cache_spill encoding foreign_keys
journal_mode journal_size_limit locking_mode max_page_count mmap_size page_size query_only
recursive_triggers schema_version secure_delete synchronous temp_store user_version wal_autocheckpoint
""")


def transaction(reading: Reading, tokens: Tokens) -> None:
    text = keys(tokens)
    if _BEGINS.fullmatch(text):
        reading.in_transaction = True
    elif _BEGINS_WRITING.fullmatch(text):
        reading.in_transaction = True
        reading.add("write", "Starts {} for writing", "a transaction")
    elif not (_ENDS.fullmatch(text) or _SAVEPOINT.fullmatch(text)):
        reading.unknown(tokens)
    elif not reading.in_transaction:
        says = "Undoes {}" if tokens[0].key in ("rollback", "abort") else "Saves {}"
        reading.add("write", says, "the changes of the open transaction", lasting=True)
    elif _ENDS.fullmatch(text):
        reading.in_transaction = False


def setting(reading: Reading, tokens: Tokens) -> None:
    # Ahead of pg_catalog, a schema could put its own functions in place of the built-in ones.
    is_plain = not any(token.kind == "group" or "pg_catalog" in token.text.lower() for token in tokens)
    if at(tokens, 1).key == "password":
        reading.add("write", "Changes {}", "a password", lasting=True)
    elif at(tokens, 1).key == "statement":  # MariaDB's SET STATEMENT … FOR runs another
        reading.unknown(tokens)
    elif not (is_plain and _HARMLESS_SETTING.fullmatch(keys(tokens))):
        says = "Changes a setting: {}" if tokens[0].key == "set" else "Resets {}"
        reading.add("write", says, reading.quote(tokens[1:]), lasting=tokens[0].key == "reset")
    look_through(reading, tokens, Counter(), is_query=True)


def use(reading: Reading, tokens: Tokens) -> None:
    name, rest = take_name(tokens[1:])
    if rest:
        reading.unknown(tokens)
    else:
        reading.add("read", "Switches to {}", name)


def pragma(reading: Reading, tokens: Tokens) -> None:
    name, rest = take_name(tokens[1:])
    name = name.rpartition(".")[2].lower()
    value = skip(rest, ("=",))
    is_plain = (
        len(value) <= 1
        and len(at(value, 0).inner) <= 3
        and not any(each.inner for each in at(value, 0).inner)
    )
    if (name in REPORTING_PRAGMAS and is_plain and "/" not in reading.quote(value)) or (
        name in _SETTING_PRAGMAS and not rest
    ):
        reading.add("read", "Shows {}", reading.quote(tokens[1:]))
    elif name in _SETTING_PRAGMAS | {"optimize", "wal_checkpoint", "incremental_vacuum"}:
        reading.add("write", "Changes the database's settings or storage: {}", reading.quote(tokens[1:]))
    else:
        reading.unknown(tokens)
