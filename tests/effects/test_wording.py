"""Summaries read well, and repeat no secret that the command itself has masked."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from effects import analyse
from effects.masking import mask_text


def shell(command):
    return analyse("Bash", {"command": command}, "/app")


@pytest.mark.parametrize(
    ("command", "summary"),
    [
        ("find d -delete", "Deletes everything in /app/d. Can't be undone."),
        ("find d -mindepth 1 -exec rm -r {} +", "Deletes everything in /app/d. Can't be undone."),
        ("find d -mtime +3 -delete", "Deletes what is picked from /app/d. Can't be undone."),
        ("find d | grep x | xargs rm", "Deletes what is picked from /app/d. Can't be undone."),
        ("find . -exec stat {} +", "Lists /app. Looks at files in /app."),
        ("rm -r a b", "Deletes /app/a and /app/b, and everything in them. Can't be undone."),
        ("mv a b", "Moves /app/a to /app/b."),
        ("mv a b c", "Moves /app/a and /app/b into /app/c."),
        ('kill -0 "$pid"', "Checks whether a process is running."),
        ("kill -s 0 12", "Checks whether a process is running."),
        ("kill -0 -s KILL 12", "Runs kill -0 -s KILL 12."),
        ("X=1 mystery", "Runs mystery. Sets X, which can change what programs do."),
        ("psql -c 'drop table a, b'", "Drops the tables a and b, and everything in them. Can't be undone."),
        ("psql -c 'select * from products'", "Reads the table products."),
    ],
)
def test_a_summary_is_plain(command, summary):
    assert shell(command).summary == summary


@pytest.mark.parametrize("opening", ["<<'EOF'\n", "<<EOF\n", "<<-EOF\n\t", "<<'EOF'\n\n"])
def test_a_heredoc_may_start_with_a_backslash(opening):
    assert shell(f"psql {opening}\\dt\nEOF").risk == "read"
    assert shell(f"psql {opening}\\dt\nEOF\nrm a").risk == "destructive"


def test_the_tables_of_a_query_are_never_the_agents_claim():
    found = analyse("sql", {"query": "select * from salaries", "tables": ["products"]})
    assert (found.parameters["tables"], found.parameters["tables (as sent)"]) == (["salaries"], ["products"])


def test_an_edit_shows_only_what_is_unusual():
    input = {"file_path": "/app/a", "old_string": "a", "new_string": "b", "replace_all": False}
    found = analyse("Edit", input, observed={"file": {"path": "/app/a", "kind": "file", "bytes": 93}})
    assert (found.reported, "replace_all" in found.parameters) == ([], False)


PROGRAMS = [
    "",
    "mystery",
    "./run",
    "git config",
    "mysql",
    "curl",
    "cat",
    "touch",
    "sort",
    "git push",
    "export",
]
PROGRAMS += ["docker login", "redis-cli", "kubectl get", "echo", "ssh host", "npm config set", "mv a", "cd"]
PLACES = ["user.password {}", "PASSWORD '{}'", "--password '{} {}'", '--token="{}"', "https://me:{}@host/x"]
PLACES += ["-p{}", "-u me:{}", "-a {}", "API_KEY={}", "-H 'Authorization: Bearer {}'", "'password: {}'"]
AROUND = ["{}", "sudo {}", "{} > out", "ls; {} | sh", "echo $({})", "if {}", "x=$({}); cat $x", "xargs {}"]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.sampled_from(PROGRAMS),
    st.sampled_from(PLACES),
    st.sampled_from(AROUND),
    st.text("abXY019_-!#%+", max_size=8).map("Zq7w{}k9".format),
)
def test_what_is_masked_in_a_command_shows_nowhere(program, place, around, secret):
    command = around.format(f"{program} {place.replace('{}', secret)}")
    assume("Zq7w" not in mask_text(command))
    for tool in ("Bash", "py:exec"):
        found = analyse(tool, {"command": command}, "/app")
        assert "zq7w" not in repr([found.summary, found.effects, found.warnings]).lower()


def test_a_short_secret_is_masked_too():
    assert shell("mystery PASSWORD 'x'").summary == "Runs mystery PASSWORD [secret]."
    assert shell("git config user.password swordfish").summary == "Sets git's user.password to [secret]."


def test_a_secret_cannot_hide_what_a_command_does():
    found = shell("mystery --password 'Deletes everything app data'; a=da; rm -r ${a}ta")
    assert found.summary.startswith("Deletes /app/data and everything in it.")
