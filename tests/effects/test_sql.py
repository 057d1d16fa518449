import logging

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from effects import analyse


def sql(query, **more):
    return analyse("sql", {"query": query, **more}, "/srv/app")


READS = [
    "SELECT 1",
    "select count(*), max(total) from orders o join users u on u.id = o.user_id group by u.id;",
    "WITH RECURSIVE t(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM t WHERE n < 9) SELECT sum(n) FROM t",
    "SELECT n FROM generate_series(1, 3) g(n), (VALUES (1, 2)) AS v(a, b)",
    "SELECT pg_catalog.lower(a), pg_size_pretty(pg_total_relation_size(oid)) FROM pg_catalog.pg_class",
    "SELECT rank() OVER (PARTITION BY a ORDER BY b), count(*) FILTER (WHERE c) FROM t",
    "SELECT a::numeric(10, 2), CAST(b AS varchar(5)), extract(year FROM c), now() - interval '1 day' FROM t",
    "SELECT data #>> '{a,b}', tags[1], data->>'c', ARRAY[1, 2] FROM t WHERE x ~ '^\\d+$' AND id = $1",
    "SELECT `a`, group_concat(b SEPARATOR ',') FROM `t` WHERE c = \"x\" LIMIT 1, 2",
    "SELECT TOP 5 [Order ID] FROM [Order Details] WITH (NOLOCK)",
    "SELECT date('now', '-1 day'), strftime('%Y', a), replace(a, 'x', 'y'), insert(a, 1, 1, 'z') FROM t",
    "SELECT 'DROP TABLE t; --', \"delete\", checkpoint, t.backup FROM t -- ; DELETE FROM t",
    "/* why */ SELECT 'it''s' FROM t WHERE a = ? AND b = :b",
    "# why\nSELECT 'it\\'s' FROM t",
    "--why\n(SELECT 1) UNION (SELECT 2)",
    "BEGIN READ ONLY; SET LOCAL statement_timeout = '5s'; SELECT 1; COMMIT",
    "SET search_path TO app, public; TABLE users",
    "EXPLAIN (ANALYZE, BUFFERS) SELECT * FROM t",
    "EXPLAIN DELETE FROM t",
    "EXPLAIN QUERY PLAN SELECT * FROM t",
    "USE shop; SHOW TABLES; SHOW CREATE TABLE t; SHOW FULL COLUMNS FROM t; DESCRIBE t",
    "PRAGMA table_info(users); PRAGMA journal_mode; SELECT * FROM pragma_table_info('t')",
    "COPY (SELECT 1) TO STDOUT WITH (FORMAT csv)",
    "SELECT * FROM 'sales.csv', read_parquet('data/*.parquet')",
    "SELECT current_setting('server_version')",
]
CHANGES = {
    "write": [
        "INSERT INTO t (a, b) VALUES (1, now()) ON CONFLICT (a) DO UPDATE SET b = 2",
        "REPLACE INTO t VALUES (1)",
        "UPDATE t SET a = 1 WHERE 1 = 1 AND id = 2",
        "WITH n AS (INSERT INTO t (a) VALUES (1) RETURNING id) SELECT * FROM n",
        "SELECT * INTO backup_t FROM t",
        "SELECT * FROM t INTO OUTFILE '/tmp/t'",
        "SELECT * FROM t FOR UPDATE",
        "SELECT * FROM (SELECT * FROM t FOR NO KEY UPDATE) x",
        "SELECT * FROM t LOCK IN SHARE MODE",
        "SELECT setval('s', 1)",
        "SELECT pg_catalog.\"nextval\"/**/('s')",
        "SELECT s.nextval FROM dual",
        "SELECT (123).pg_terminate_backend",
        "SELECT NEXT VALUE FOR s",
        "EXPLAIN SELECT set_config('a.b', 'c', false)",
        "COPY t FROM STDIN",
        "COPY t TO '/tmp/t.csv'",
        "MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET a = 1",
        "ALTER TABLE t ALTER COLUMN a DROP NOT NULL",
        "ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES u (id) ON DELETE CASCADE",
        "CREATE TABLE t (id int DEFAULT nextval('s'), a text)",
        "CREATE FUNCTION f() RETURNS void AS $$ BEGIN SELECT 1; DELETE FROM t; END $$ LANGUAGE plpgsql",
        "CREATE TRIGGER x AFTER DELETE ON t BEGIN SELECT 1; DELETE FROM u; END;",
        "GRANT DELETE, TRUNCATE ON t TO app",
        "VACUUM",
        "SELECT @a := 1",
        "COMMIT",
        "SET ROLE admin",
        "SET search_path = mine, pg_catalog",
        "PRAGMA journal_mode = off",
        "PRAGMA user_version(3)",
        "PRAGMA optimize",
    ],
    "opaque": [
        "SELECT cleanup()",
        "SELECT system('id')",
        "SELECT truncate('t')",
        "SELECT 1 /* /* */; {call tidy} -- */",
        "SELECT app.lower(a) FROM t",
        "SELECT app.pg_catalog.lower(a) FROM t",
        'SELECT "Lower"(a) FROM t',
        "SELECT DISTINCT ON (a) cleanup(a) FROM t cleanup(a)",
        "SELECT * FROM t, LATERAL cleanup(a)",
        "SELECT ARRAY[cleanup()]",
        "SELECT query_to_xml('DELETE FROM t', true, true, '')",
        "SELECT * FROM pragma_optimize",
        'SELECT * FROM U&"pg_\\0061uthid"',
        "SELECT * FROM t kill",
        "SELECT 1eexec('x')",
        "SELECT FROM WHERE",
        "SELECT 'open",
        "SHOW TABLES WHERE cleanup()",
        "INSERT INTO t VALUES (cleanup())",
        "CREATE TABLE t AS SELECT cleanup()",
        "COPY t TO PROGRAM 'gzip > t.gz'",
        "CALL tidy()",
        "DO $$ BEGIN PERFORM 1; END $$",
        "SELECT 1 /*! , cleanup() */",
        "SELECT 1 --cleanup()",
        "SELECT 1\0",
        "FROBNICATE t",
        "SELECT " + "(" * 5000 + "1" + ")" * 5000,
        "SELECT " + "ARRAY[" * 500 + "1" + "]" * 500,
        "SELECT 1;" * 100_000,
    ],
    "external_message": ["SELECT * FROM 'https://example.com/a'", "COPY t TO 's3://bucket/t.csv'"],
    "destructive": [
        "WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone",
        "WITH a AS (SELECT 1) UPDATE t SET b = 1",
        "EXPLAIN ANALYZE DELETE FROM t",
        'EXPLAIN ("analyze") DELETE FROM t',
        "ANALYZE DELETE FROM t",
        "COPY (DELETE FROM t RETURNING *) TO STDOUT",
        "MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN DELETE",
        "CREATE OR REPLACE TABLE t AS SELECT 1",
        "DO $$ BEGIN IF true THEN DROP TABLE t; END IF; END $$",
        "BEGIN; DELETE FROM t; ROLLBACK",
        # Each of these is a plain query to one kind of database.
        "SELECT 1 DELETE FROM t",
        "SELECT 'a\\'; DROP TABLE t; --'",
        "SELECT 'a\\''; DROP TABLE t; -- '",
        "SELECT 1 # '\n; DROP TABLE t; -- '",
        "SELECT 1 # 2; DROP TABLE t",
        "SELECT 1; /*!50000 DROP TABLE t */",
        "SELECT 1 /* /* */; DROP TABLE t; -- */",
        "SELECT 1 /* /* */ ' */; DROP TABLE t; -- '",
        "SELECT $$; DROP TABLE t; -- $$",
        "SELECT $q$'$q$; DROP TABLE t; -- '",
        "SELECT 1 -- x\r; DROP TABLE t",
        "SELECT 1 AS [']; DROP TABLE t; -- ']",
        "SELECT $a('); DROP TABLE t; -- ')",
    ],
}


@pytest.mark.parametrize("query", READS)
def test_reads_pass(query):
    found = sql(query)
    assert (found.risk, found.touches_secrets, found.doubtful) == ("read", False, False), found.summary


@pytest.mark.parametrize(
    ("risk", "query"), [pytest.param(risk, each, id=each[:60]) for risk in CHANGES for each in CHANGES[risk]]
)
def test_changes_get_their_class(risk, query):
    assert sql(query).risk == risk


@pytest.mark.parametrize(
    ("query", "summary"),
    [
        ("WITH w AS (SELECT * FROM a) SELECT * FROM w, public.b", "Reads the tables public.b and a."),
        ("DROP TABLE IF EXISTS a, b", "Drops the tables a and b, and everything in them."),
        ("TRUNCATE a CASCADE", "Deletes every row of a and of every table that refers to it."),
        ("DELETE FROM users WHERE id = 5 RETURNING *", "Deletes rows of users where id = 5."),
        ("DELETE FROM users LIMIT 10", "Deletes rows of users, at most 10."),
        ("DELETE u FROM users u JOIN bans b ON b.id = u.id", "Deletes rows of users where b.id = u.id."),
        ("UPDATE users SET admin = (SELECT 1 WHERE a)", "Overwrites admin in every row of users."),
        ("UPDATE a JOIN b x ON a.id = x.id SET x.n = 1", "Changes n in rows of b where a.id = x.id."),
        ('ALTER TABLE t ADD COLUMN a int, DROP "b"', "Drops the column b of t. Adds the column a to t."),
    ],
)
def test_sentences(query, summary):
    assert sql(query).summary.removesuffix(" Can't be undone.") == summary


@pytest.mark.parametrize(
    "condition",
    [
        "1=1",
        "true",
        "1",
        "'a' = 'a'",
        "id = id",
        "id = 5 OR (2 > 1)",
        "NOT false",
        "name LIKE '%'",
        "1 IN (1)",
        "a IS NULL OR a IS NOT NULL",
    ],
)
def test_a_condition_that_always_holds_means_every_row(condition):
    found = sql(f"UPDATE t SET a = 1 WHERE {condition}")
    assert [(each.verb, each.target) for each in found.effects] == [("overwrite", "t")]
    assert "statements" not in found.parameters


@pytest.mark.parametrize(
    "condition", ["1=0", "a = b", "NOT true", "name NOT LIKE '%'", "a IS NULL OR b IS NULL"]
)
def test_other_conditions_do_not(condition):
    assert "every row" not in sql(f"DELETE FROM t WHERE {condition}").summary


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM pg_catalog.pg_authid",
        "COPY pg_shadow TO STDOUT",
        "SELECT * FROM `mysql`.`user`",
        "USE mysql; SELECT * FROM user",
        "SHOW GRANTS",
        "SHOW app.jwt_secret",
        "SHOW primary_conninfo",
        "SELECT current_setting('app.jwt_secret')",
        "SELECT pg_read_file('postgresql.conf')",
        "SELECT load_file('/etc/passwd')",
        "SELECT readfile('.env')",
        "SELECT * FROM read_text('~/.ssh/*')",
    ],
)
def test_reads_of_passwords_and_files_ask(query):
    assert sql(query).touches_secrets


def test_a_claimed_dialect_hides_nothing():
    assert sql("SELECT 1 # 2; DROP TABLE t", dialect="mysql").risk == "destructive"


def test_sqlglot_logs_nothing(caplog):
    with caplog.at_level(logging.DEBUG):
        sql("SELECT json_extract(a, '$[') -> '$..[' FROM t; WITH a AS (SELECT 1) SHOW x; FROM t CALL y")
    assert not caplog.records


PIECES = """SELECT FROM WHERE WITH AS DELETE UPDATE SET INSERT INTO DROP ALTER CREATE TABLE TRIGGER BEGIN
END EXPLAIN ANALYZE COPY TO DO SHOW PRAGMA MERGE GRANT TRUNCATE JOIN ON OR t lower f 1 'a' "b" ( ) () , . ;
* = ' " ` [ ] \\ # -- /* */ /*! $$ E' @ é"""
soup = st.lists(st.sampled_from([*PIECES.split(), "\n"]), max_size=12).map(" ".join)
SHORT = [each for group in CHANGES.values() for each in group if len(each) < 200]


@settings(max_examples=400)
@given(soup | st.text(max_size=30))
def test_nothing_raises_and_no_text_hides_a_write_before_it(text):
    assert sql(text).summary
    assert sql(f"DELETE FROM t;{text}").risk == "destructive"


@settings(max_examples=400)
@given(
    st.sampled_from(READS + SHORT),
    st.sampled_from([each for each in CHANGES["write"] + CHANGES["destructive"] if each != "COMMIT"]),
    st.sampled_from(["\n;", "\n;\n", "\n;;/* */", "\n; -- x\n"]),
)
def test_a_write_joined_to_any_statement_is_never_a_read(statement, write, joint):
    assert sql(statement + joint + write).risk != "read"
    assert sql(write + joint + statement).risk != "read"
