import pytest

from effects import analyse


def shell(command):
    return analyse("Bash", {"command": command}, "/srv/app")


COMMANDS = {
    "read": [
        "psql -h db -U app -d shop -tAc 'SELECT count(*) FROM users'",
        "PGPASSWORD=x psql 'postgres://app@db/shop?sslmode=require' -c '\\dt+ public.*' -c '\\d users'",
        "psql -v ON_ERROR_STOP=1 shop <<'EOF'\n-- a\n\\x on\nSELECT '\\! x', $$;$$, 1::int \\g\n\\l\nEOF",
        "echo 'SELECT 1' | psql shop",
        "psql -l",
        "psql --version",
        "psql -c '\\copy users to stdout csv'",
        "mysql -uroot -px -h db shop -e 'SHOW TABLES; SELECT * FROM t\\G'",
        "mariadb shop <<< 'SELECT 1 # ; DROP TABLE t'",
        "sqlite3 -header app.db .tables '.schema users' 'SELECT * FROM t'",
        "sqlite3 app.db <<'EOF'\n.mode csv\nSELECT t\n.a FROM t;\n.dump\nEOF",
        "duckdb -c \"SELECT * FROM 'a.csv'\"",
        "redis-cli -h cache -n 2 hGetAll user:1",
        "redis-cli --scan --pattern 'a*'",
        "redis-cli CONFIG GET maxmemory",
        "mongosh shop --quiet --eval 'db.users.find({age: {$gt: 3}, name: /^a/}).sort({_id: -1}).limit(5)'",
        "mongosh --eval 'show dbs'",
        "pg_dump -s shop",
        "pg_restore -l shop.dump",
        "pg_isready -h db",
        "mysqldump shop users",
        "mysqladmin ping status",
    ],
    "write": [
        "psql -c 'SELECT 1' -o out.txt",
        "psql -c '\\copy users to users.csv csv'",
        "psql <<'EOF'\nSELECT 1 \\g out.txt\nEOF",
        "psql <<< '\\o out.txt\nSELECT 1;'",
        "mysql -e 'SELECT 1' -e \"INTO OUTFILE 'x'\"",
        "mysql --tee=log -e 'SELECT 1'",
        "sqlite3 app.db '.backup copy.db'",
        "sqlite3 -cmd '.once out' app.db 'SELECT 1'",
        "redis-cli set a 1",
        "redis-cli --rdb dump.rdb",
        "mongosh --eval 'db.users.insertOne({a: 1})'",
        "pg_dump shop -f shop.sql",
        "pg_restore -d shop shop.dump",
        "createdb shop",
    ],
    "opaque": [
        "psql",
        "psql -f migrate.sql",
        "psql shop < migrate.sql",
        'psql -c "SELECT * FROM $table"',
        "psql -c '\\! ls'",
        "psql -c 'SELECT 1' -o '|cat'",
        "psql 'dbname=a options=-cstandard_conforming_strings=off' -c 'SELECT 1'",
        "psql <<'EOF'\nSELECT 'x' \\gexec\nEOF",
        "psql <<< '\\echo `id`'",
        "psql <<< '\\dt \\! id'",
        "psql <<'EOF'\nSELECT E'a'\n'\\' \\! id '\nEOF",
        "psql -v q='1; DROP TABLE t' <<< 'SELECT :q'",
        'DB_URL=$(cat x); psql "$DB_URL" -c "SELECT 1"',
        "mysql -e 'SELECT 1 \\! id'",
        "mysql -e 'system id'",
        "mysql -e 'source a.sql'",
        "mysql --pager=less -e 'SELECT 1'",
        "sqlite3 app.db '.shell id'",
        "sqlite3 app.db '.sh id'",
        "sqlite3 app.db \"SELECT load_extension('x')\"",
        "sqlite3 app.db <<< 'SELECT 1\n/\nvacuum'",
        "sqlite3 -A -x",
        "duckdb md:shop 'SELECT 1'",
        "redis-cli eval 'return 1' 0",
        "redis-cli $command a",
        "mongosh --eval 'db.a.aggregate([{$out: \"b\"}])'",
        "mongosh --eval 'db.a.find(db.b.drop())'",
        "mongosh --eval 'db.a.find().forEach(f)'",
        "mongosh shop tidy.js",
        "mysqldump --where='cleanup()' shop",
    ],
    "destructive": [
        "psql -c 'SELECT 1' -c 'DROP TABLE t'",
        "psql -c '\\! rm -rf data'",
        'psql -c "DROP TABLE $t"',
        "psql <<'EOF'\nSELECT 1 \\g\nDELETE FROM t\nEOF",
        "mysql --init-command='DROP TABLE t' -e 'SELECT 1'",
        "sqlite3 app.db <<< '.tables\nDELETE FROM t;'",
        "echo 'GET a\nFLUSHALL' | redis-cli",
        "mongosh --eval 'db.a.find(); db.dropDatabase()'",
        "pg_restore --clean -d shop shop.dump",
        "mysqladmin status drop shop",
    ],
}


@pytest.mark.parametrize(("risk", "command"), [(risk, each) for risk in COMMANDS for each in COMMANDS[risk]])
def test_classes(risk, command):
    found = shell(command)
    assert (found.risk, found.touches_secrets, found.doubtful) == (risk, False, False), found.summary
    assert not any("failed to analyse" in warning for warning in found.warnings)


@pytest.mark.parametrize(
    ("command", "summary"),
    [
        (
            "psql postgres://app:hunter2@db-1/shop -c 'DELETE FROM users'",
            "Deletes every row of users in the database shop on db-1.",
        ),
        ("psql a <<< '\\c b\nTRUNCATE t'", "Deletes every row of t in the database b."),
        (
            "mysql -h db shop -e 'DELETE FROM t WHERE a'",
            "Deletes rows of t in the database shop on db where a.",
        ),
        ("cd db && sqlite3 app.db 'DELETE FROM t'", "Deletes every row of t in /srv/app/db/app.db."),
        ("dropdb -h db-1 shop", "Drops the database shop and everything in it on db-1."),
        ("redis-cli -h cache DEL a b", "Deletes the keys a and b on cache."),
        ("mongosh shop --eval 'db.a.deleteMany({})'", "Deletes every document of a in the database shop."),
    ],
)
def test_sentences_name_the_place(command, summary):
    assert shell(command).summary == f"{summary} Can't be undone."


@pytest.mark.parametrize(
    "command",
    [
        "pg_dumpall",
        "pg_dump -t pg_authid",
        "mysqldump --all-databases",
        "mysql mysql -e 'SELECT * FROM user'",
        "sqlite3 ~/.config/gcloud/credentials.db .dump",
        "redis-cli config get '*'",
        "mongosh admin --eval 'db.getCollection(\"system.users\").find()'",
    ],
)
def test_reads_of_passwords_ask(command):
    assert shell(command).touches_secrets


def test_an_inherited_address_leaves_a_read_in_doubt():
    found = shell('psql "$DATABASE_URL" -c "SELECT 1"')
    assert (found.risk, found.doubtful) == ("read", True)
