"""From a policy file to a `Policy`."""

import yaml

from policy.rules import Policy, Rule


def load(source: str) -> Policy:
    return Policy(tuple(Rule(**rule) for rule in yaml.safe_load(source)["rules"]))
