"""Trees, notes and leaves, against definitions that the product doesn't share."""

import json
from base64 import b64decode

import pytest
from harness import rfc6962
from harness.api import ok, refused
from harness.sealed import bundle_of, checkpoint_of, key_of, leaves_in, log_some

from audit import leaves, merkle, notes

LEAVES = [b"leaf %d" % n for n in range(35)]


@pytest.mark.parametrize("size", range(1, len(LEAVES) + 1))
def test_every_root_and_proof_of_a_small_tree_is_the_rfcs(size):
    tree, root = LEAVES[:size], rfc6962.root(LEAVES[:size])
    frontier = merkle.Frontier()
    for leaf in tree:
        frontier.append(merkle.leaf_hash(leaf))
    assert frontier.root == root
    for m, leaf in enumerate(tree):
        path, proof = merkle.audit_path(m, 0, size), rfc6962.path(m, tree)
        assert [rfc6962.root(tree[start:end]) for start, end in path] == proof
        assert merkle.climb(m, merkle.leaf_hash(leaf), path, proof) == root

        old, proof = rfc6962.root(tree[: m + 1]), rfc6962.consistency(m + 1, tree)
        assert [rfc6962.root(tree[start:end]) for start, end in merkle.consistency_path(m + 1, size)] == proof
        assert merkle.extends(m + 1, old, size, root, proof)
        wrong = bytes(32)
        assert not merkle.extends(m + 1, wrong, size, root, proof)
        assert not merkle.extends(m + 1, old, size, wrong, proof)
        assert not merkle.extends(m + 1, old, size, root, [*proof, wrong])
        for n in range(len(proof)):
            assert not merkle.extends(m + 1, old, size, root, [*proof[:n], wrong, *proof[n + 1 :]])


def test_bundles_and_the_api_agree_with_the_rfc_across_batches(team, reviewer):
    sizes = []
    for count in (3, 1, 11, 20):
        log_some(team, count)
        sizes.append(notes.Checkpoint.unverified(checkpoint_of(team)).size)
    whole = bundle_of(team)
    tree, key = leaves_in(whole), str(key_of(team))
    assert rfc6962.open_checkpoint(json.loads(whole[0])["checkpoint"], key) == (len(tree), rfc6962.root(tree))

    header, *entries, _ = map(json.loads, bundle_of(team, sizes[1], kind="sample.logged"))
    assert len(entries) == 35
    for entry in entries:
        assert [*map(b64decode, entry["proof"])] == rfc6962.path(entry["event"]["position"], tree)
    assert [*map(b64decode, header["consistency"][str(sizes[1])])] == rfc6962.consistency(sizes[1], tree)
    for size in sizes:
        reply = ok(reviewer.get("checkpoint", checkpoint_size=size))
        assert rfc6962.open_checkpoint(reply["checkpoint"], reply["key"]) == (len(tree), rfc6962.root(tree))
        assert [*map(b64decode, reply["consistency"])] == rfc6962.consistency(size, tree)
    refused(reviewer.get("checkpoint", checkpoint_size=10**30), 422)


def test_a_checkpoint_is_for_its_own_workspaces_people(team, new_team, agent, reviewer):
    other = new_team()
    stranger = other.person("auditor")
    assert key_of(team) != key_of(other)
    assert ok(stranger.get("checkpoint"))["key"] == str(key_of(other))
    assert ok(reviewer.get("checkpoint"))["key"] == str(key_of(team))
    refused(agent.get("checkpoint"), 403)


def test_a_leafs_bytes_never_change():
    at, name = "2027-01-02T03:04:05.000006Z", 'Zoë "x"\\\n\x01\x7f/\u2028😀'
    columns = (7, 2, at, "call.approved", "person", 3, name, "slack", "r", None, "ab", '{"n":1.50}')
    assert leaves.leaf(5, columns).decode() == (
        '{"v":1,"position":5,"id":7,"workspace":2,"at":"2027-01-02T03:04:05.000006Z","kind":"call.approved",'
        '"actor_kind":"person","actor_id":3,"actor_name":"Zoë \\"x\\"\\\\\\n\\u0001\x7f/\u2028😀",'
        '"channel":"slack","run":"r","call":null,"content_hash":"ab","data":{"n":1.50}}'
    )


def test_a_witnesss_signature_is_ignored_and_a_bad_one_of_ours_is_not():
    ours, witness = notes.Signer("example.com/log", bytes(32)), notes.Signer("witness", b"w" * 32)
    checkpoint = notes.Checkpoint("example.com/log", 1, bytes(32))
    note = notes.sign(checkpoint.text, *[witness] * 15, ours)
    assert notes.Checkpoint.verified(note, [ours.key]) == checkpoint
    padded = notes.sign(checkpoint.text.replace("\n1\n", "\n01\n"), ours)
    for bad in (note.replace("\n1\n", "\n2\n"), note + ours.line("other\n"), note[:-1], padded):
        with pytest.raises(notes.BadNote):
            notes.Checkpoint.verified(bad, [ours.key])
    with pytest.raises(notes.BadNote, match="not signed by"):
        notes.Checkpoint.verified(notes.sign(checkpoint.text, witness), [ours.key])
