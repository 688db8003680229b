"""The tags that say which Machine an instance belongs to."""

from collections.abc import Mapping

PREFIX = "cluster.k8s.io/"
FLEET = PREFIX + "fleet"
NAMESPACE = PREFIX + "namespace"
MACHINE = PREFIX + "machine"

# EC2 reads `*`, `?` and `\` in a filter as a pattern. Our tags' values are held to this, so each matches only itself.
VALUE_PATTERN = r"^[a-z0-9][a-z0-9.-]{0,252}$"

# EC2 allows 50. Three are ours, and one is Name.
MAX_USER_TAGS = 46
MAX_KEY_LENGTH = 127


def of_machine(fleet: str, namespace: str, name: str) -> dict[str, str]:
    return {FLEET: fleet, NAMESPACE: namespace, MACHINE: name}


def for_launch(owner: Mapping[str, str], user_tags: Mapping[str, str]) -> dict[str, str]:
    """The tags of a new instance. A user may replace Name, which is only for the console."""
    return {"Name": owner[MACHINE], **user_tags, **owner}


def check(user_tags: Mapping[str, str]) -> list[str]:
    """Says what is wrong with a config's tags."""
    if len(user_tags.keys() - {"Name"}) > MAX_USER_TAGS:
        return [f"may have at most {MAX_USER_TAGS} keys besides Name"]

    messages = []
    for key in user_tags:
        if not 1 <= len(key) <= MAX_KEY_LENGTH:
            messages.append(f"a key must have 1 to {MAX_KEY_LENGTH} characters")
        # IAM's conditions ignore the case of a key.
        elif key.lower().startswith(("aws:", PREFIX)):
            messages.append(f"the key {key!r} is reserved, as are all that start with aws: or {PREFIX}")
    return messages
