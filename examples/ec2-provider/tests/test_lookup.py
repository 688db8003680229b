import random
from datetime import UTC, datetime, timedelta

import pytest

from ec2_provider import tags
from ec2_provider.instance import Instance
from ec2_provider.lookup import Absent, Alive, Ended, InDoubt, Mistagged, decide, to_destroy
from ec2_provider.protocol import Machine, pending

NOW = datetime(2030, 1, 1, tzinfo=UTC)
OWNER = tags.of_machine("fleet", "team", "web")


def at(minutes_ago):
    return NOW - timedelta(minutes=minutes_ago)


def instance(number, state="running", token="token", tags=OWNER, age=10):
    return Instance(f"i-{number:08}", "zone", state, at(age), token, tags)


def machine(*, deleted=None, launched=None, confirmed=None, spec=None):
    """Times are in minutes before now, and IDs are instances' numbers."""
    metadata = {"namespace": "team", "name": "web"}
    return Machine.model_validate(
        {
            "metadata": metadata | {"deletionTimestamp": None if deleted is None else at(deleted)},
            "spec": {"providerID": spec and instance(spec).provider_id},
            "status": {
                "confirmedProviderID": confirmed and instance(confirmed).provider_id,
                "providerStatus": None if launched is None else {"launchTime": at(launched)},
            },
        }
    )


MINE = instance(1)
ENDED = instance(1, "terminated")
COPY = instance(2, token="other", age=20)
TWIN = instance(3, age=5)
PREDECESSOR = instance(4, "terminated", token="other")
UNTAGGED = instance(1, tags={})
OF_OTHER_FLEET = instance(1, token="other", tags=OWNER | {tags.FLEET: "other"})
OF_OTHER_MACHINE = instance(1, token="other", tags=OWNER | {tags.MACHINE: "other"})

CASES = {
    "never created": (machine(), [], Absent()),
    "running": (machine(), [MINE], Alive(MINE)),
    "stopped": (machine(), [instance(1, "stopped")], Alive(instance(1, "stopped"))),
    "left by an abandoned Machine": (machine(), [COPY], Alive(COPY)),
    "the token's before a copy": (machine(), [COPY, MINE], Alive(MINE)),
    "the older twin": (machine(), [TWIN, MINE], Alive(MINE)),
    "the confirmed twin": (machine(confirmed=3), [TWIN, MINE], Alive(TWIN)),
    "the spec's, after a restore": (machine(spec=2), [COPY, MINE], Alive(COPY)),
    "a copy is no replacement": (machine(confirmed=1), [COPY, ENDED], Ended(ENDED)),
    "new and not shown": (machine(confirmed=1, launched=1), [], InDoubt(at(-4))),
    "new and shown without its tags": (machine(confirmed=1, launched=1), [UNTAGGED], InDoubt(at(-4))),
    "new and ended": (machine(confirmed=1, launched=1), [ENDED], Ended(ENDED)),
    "long gone": (machine(confirmed=1, launched=5), [], Absent()),
    "long gone, and deleted": (machine(confirmed=1, launched=90, deleted=0), [], Absent()),
    "deleted after a lost reply": (machine(deleted=1), [], InDoubt(at(-4))),
    "a predecessor's end proves nothing": (machine(deleted=1), [PREDECESSOR], InDoubt(at(-4))),
    "the token's end does": (machine(deleted=1), [ENDED], Ended(ENDED)),
    "deleted, and nothing came": (machine(deleted=5), [], Absent()),
    "only the spec was written": (machine(spec=1), [], InDoubt(None)),
    "only the spec, and no tags yet": (machine(spec=1), [instance(1, tags={}, age=1)], InDoubt(at(-4))),
    "only the spec, and ended": (machine(spec=1), [ENDED], Ended(ENDED)),
    "only the spec, and deleted": (machine(spec=1, deleted=5), [], Absent()),
    "tags removed": (machine(confirmed=1, launched=10), [UNTAGGED], Mistagged(UNTAGGED)),
    "restored under another fleet": (machine(spec=1), [OF_OTHER_FLEET], Mistagged(OF_OTHER_FLEET)),
    "the spec names another Machine's": (machine(spec=1), [OF_OTHER_MACHINE], Absent()),
    "the spec names a stranger": (machine(spec=1), [UNTAGGED], Absent()),
}


@pytest.mark.parametrize(("subject", "shown", "expected"), CASES.values(), ids=CASES)
def test_decide(subject, shown, expected):
    assert decide(subject, OWNER, "token", shown, NOW) == expected


@pytest.mark.parametrize(
    ("finding", "shown", "expected"),
    [
        (Alive(MINE), [MINE, COPY, TWIN, PREDECESSOR], [MINE, TWIN]),
        (Alive(COPY), [COPY], [COPY]),
        (Ended(ENDED), [ENDED, COPY], []),
        (Ended(ENDED), [ENDED, TWIN], [TWIN]),
        (Absent(), [instance(2, "shutting-down", token="other")], [instance(2, "shutting-down", token="other")]),
        (Absent(), [OF_OTHER_MACHINE], []),
    ],
)
def test_to_destroy(finding, shown, expected):
    assert to_destroy(finding, OWNER, "token", shown) == expected


def test_order_never_matters_and_only_an_instance_with_our_tags_is_terminated():
    generator = random.Random(1)
    choose = generator.choice
    terminated = 0
    for _ in range(2000):
        states = ["pending", "running", "stopped", "shutting-down", "terminated"]
        tag_sets = [OWNER, OWNER, {}, OF_OTHER_FLEET.tags, OF_OTHER_MACHINE.tags]
        shown = [instance(number, choose(states), choose(["token", "other"]), choose(tag_sets)) for number in (1, 2, 3)]
        subject = machine(
            deleted=choose([None, 1, 9]),
            launched=choose([None, 1, 9]),
            confirmed=choose([None, 1]),
            spec=choose([1, 2]),
        )
        finding = decide(subject, OWNER, "token", shown, NOW)
        assert finding == decide(subject, OWNER, "token", shown[::-1], NOW)
        for victim in to_destroy(finding, OWNER, "token", shown):
            assert victim.tags == OWNER or not victim.is_alive
            terminated += victim.is_alive
    assert terminated > 500


@pytest.mark.parametrize(("waited", "pause"), [(-600, 2), (0, 2), (3600, 30)])
def test_the_pause_grows_with_the_wait(waited, pause):
    assert pending("", since=datetime.now(UTC) - timedelta(seconds=waited))["retryAfterSeconds"] == pause
