"""The calls for Machines, from the provider's HTTPS port to moto."""

import base64
import gzip
import json
import math
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from fake_aws import ACCOUNT, KEY, OTHER_ACCOUNT, OTHER_KEY, REGIONS, ROTATED_KEY, SECRET_KEY
from harness import EXAMPLE, USER_DATA, Machine, Provider, ago, secrets

CALLS = ["find", "create", "finish", "delete"]


def states(aws, machine):
    return [instance["State"]["Name"] for instance in aws.instances(machine=machine.name)]


def listed(provider):
    answer = provider.call("list", {"namespace": "team", "secrets": secrets()})
    assert answer.status == 200, answer.body
    return answer.body["servers"]


def describe(provider, config):
    return provider.call("describe", {"config": config, "namespace": "team", "secrets": secrets()})


def test_a_servers_life(machine, aws):
    machine.spec["failureDomain"] = "us-east-1b"
    assert machine.result("find") == "NotFound"
    instance_id = machine.create()
    assert machine.server["providerID"] == f"aws:///us-east-1b/{instance_id}"

    aws.states[instance_id] = ("pending", "")
    assert machine.result("find") == "Found"
    assert machine.reply("finish")["message"] == f"{instance_id} is pending"
    aws.states.clear()
    [instance] = aws.instances(machine=machine.name)
    assert machine.reply("finish")["server"]["addresses"] == [
        {"type": "InternalIP", "address": instance["PrivateIpAddress"]},
        {"type": "InternalDNS", "address": instance["PrivateDnsName"]},
    ]

    machine.mark_deleted()
    assert machine.result("delete") == "Pending"
    aws.states[instance_id] = ("shutting-down", "Client.UserInitiatedShutdown")
    assert machine.reply("delete")["message"] == f"{instance_id} is shutting down"
    aws.states.clear()
    assert machine.result("delete") == "Done"
    assert machine.result("find") == "NotFound"
    assert states(aws, machine) == ["terminated"]


def test_the_defaults_are_safe(machine, aws):
    machine.create()
    [instance] = aws.instances(machine=machine.name)
    assert instance["MetadataOptions"]["HttpTokens"] == "required"
    assert instance["MetadataOptions"]["HttpPutResponseHopLimit"] == 1
    assert "PublicIpAddress" not in instance
    [root] = instance["BlockDeviceMappings"]
    assert root["Ebs"]["DeleteOnTermination"]
    assert aws.admin.describe_volumes(VolumeIds=[root["Ebs"]["VolumeId"]])["Volumes"][0]["Encrypted"]


def test_the_config_reaches_the_instance(machine, aws):
    aws.client("iam").create_instance_profile(InstanceProfileName="node")
    machine.config |= {
        "instanceProfile": "node",
        "publicIP": True,
        "spot": True,
        "rootDisk": {"sizeGiB": 50},
        "disks": [{"device": "/dev/sdf", "sizeGiB": 200}],
        "tags": {"team": "a&b=<c> *"},
    }
    instance_id = machine.create()

    [instance] = aws.instances(machine=machine.name)
    assert instance["InstanceType"] == "m6i.large"
    assert instance["ImageId"] == machine.config["image"]
    assert instance["InstanceLifecycle"] == "spot"
    assert instance["IamInstanceProfile"]["Arn"].endswith("/node")
    assert [group["GroupId"] for group in instance["NetworkInterfaces"][0]["Groups"]] == machine.config[
        "securityGroups"
    ]
    assert {"type": "ExternalIP", "address": instance["PublicIpAddress"]} in machine.server["addresses"]

    volumes = aws.admin.describe_volumes(Filters=[{"Name": "attachment.instance-id", "Values": [instance_id]}])
    assert sorted(volume["Size"] for volume in volumes["Volumes"]) == [50, 200]
    for resource in [instance, *volumes["Volumes"]]:
        assert {tag["Key"]: tag["Value"] for tag in resource["Tags"]} == {
            "Name": machine.name,
            "team": "a&b=<c> *",
            "cluster.k8s.io/fleet": "slipway",
            "cluster.k8s.io/namespace": "team",
            "cluster.k8s.io/machine": machine.name,
        }
    user_data = aws.admin.describe_instance_attribute(InstanceId=instance_id, Attribute="userData")["UserData"]
    assert gzip.decompress(base64.b64decode(user_data["Value"])).decode() == USER_DATA


def test_creates_at_once_through_two_replicas_make_one_instance(machine, aws):
    aws.lag = math.inf
    with Provider(machine.provider.credentials, aws.url) as replica, ThreadPoolExecutor() as pool:
        same = Machine(replica, machine.config, machine.name)
        same.key = machine.key
        replies = list(pool.map(lambda caller: caller.reply("create"), [machine, same] * 3))
    assert len({reply["server"]["providerID"] for reply in replies}) == 1
    assert states(aws, machine) == ["running"]


def test_a_new_instance_that_ec2_does_not_show_is_never_taken_for_gone(machine, aws):
    aws.lag = math.inf
    machine.create()
    assert machine.reply("find") == {"result": "Found", "server": {"providerID": machine.server["providerID"]}}
    assert machine.reply("finish")["message"] == "EC2 does not show the instance yet"
    machine.mark_deleted()
    assert "may stay hidden" in machine.reply("delete")["message"]

    aws.hidden.clear()
    assert [machine.result("delete"), machine.result("delete")] == ["Pending", "Done"]
    assert states(aws, machine) == ["terminated"]


def test_nor_is_it_if_the_manager_stopped_before_it_wrote_the_status(machine, aws):
    aws.lag = math.inf
    machine.metadata["creationTimestamp"] = ago(hours=1)
    machine.create()
    machine.status = {}
    assert "does not show the instance in spec.providerID" in machine.error("find")
    aws.hidden.clear()
    assert machine.result("find") == "Found"


def lose_a_reply(machine, aws):
    aws.lag = math.inf
    aws.loses_replies = True
    assert "InternalError" in machine.error("create")
    aws.loses_replies = False
    [instance] = aws.instances(machine=machine.name)
    return instance["InstanceId"]


def test_a_lost_reply_and_then_a_create_make_one_instance(machine, aws):
    instance_id = lose_a_reply(machine, aws)
    assert machine.create() == instance_id
    assert states(aws, machine) == ["running"]


def test_a_lost_reply_and_then_a_delete_leak_nothing(machine, aws):
    lose_a_reply(machine, aws)
    machine.mark_deleted()
    assert "may stay hidden" in machine.error("find")
    assert "may stay hidden" in machine.reply("delete")["message"]

    aws.hidden.clear()
    assert [machine.result("delete"), machine.result("delete")] == ["Pending", "Done"]
    assert states(aws, machine) == ["terminated"]


def test_a_lost_reply_and_then_new_user_data_make_one_instance(machine, aws):
    instance_id = lose_a_reply(machine, aws)
    machine.user_data += "# edited\n"
    assert "an earlier call launched" in machine.reply("create")["message"]
    aws.hidden.clear()
    assert machine.create() == instance_id
    assert states(aws, machine) == ["running"]


def test_a_lost_reply_and_then_another_zone_make_a_twin_which_is_deleted_too(machine, aws):
    machine.spec["failureDomain"] = "us-east-1a"
    lose_a_reply(machine, aws)
    machine.spec["failureDomain"] = "us-east-1b"
    machine.create()
    aws.hidden.clear()
    machine.mark_deleted()
    assert [machine.result("delete"), machine.result("delete")] == ["Pending", "Done"]
    assert states(aws, machine) == ["terminated", "terminated"]


@pytest.mark.parametrize("repeat", ["replayed", "refused", "edited"])
def test_a_lost_reply_whose_instance_has_ended_fails_the_machine(machine, aws, repeat):
    aws.states[lose_a_reply(machine, aws)] = ("terminated", "Client.VolumeLimitExceeded")
    aws.hidden.clear()
    aws.refuses_spent_tokens = repeat == "refused"
    machine.user_data += "# edited\n" if repeat == "edited" else ""
    reply = machine.reply("create")
    assert (reply["result"], reply["reason"]) == ("Failed", "InstanceTerminated")
    assert "Client.VolumeLimitExceeded" in reply["message"]


def test_a_machine_that_never_had_an_instance_goes_once_none_can_appear(machine):
    machine.mark_deleted(minutes_ago=4)
    assert machine.result("delete") == "Pending"
    machine.mark_deleted(minutes_ago=6)
    assert [machine.result("find"), machine.result("delete")] == ["NotFound", "Done"]


def test_an_instance_that_ec2_has_forgotten_is_gone(machine, aws):
    aws.hidden[machine.create()] = math.inf
    machine.status["providerStatus"]["launchTime"] = ago(hours=2)
    assert machine.result("find") == "NotFound"
    machine.mark_deleted()
    assert machine.result("delete") == "Done"


def test_a_name_is_used_again_while_its_last_instance_lingers(machine, aws):
    first = machine.create()
    aws.admin.terminate_instances(InstanceIds=[first])
    assert machine.result("find") == "NotFound"

    successor = Machine(machine.provider, machine.config, machine.name)
    assert successor.result("find") == "NotFound"
    assert successor.create() != first
    assert successor.result("finish") == "Done"


def test_a_spot_interruption_fails_the_machine_with_its_reason(machine, aws):
    instance_id = machine.create()
    aws.states[instance_id] = ("terminated", "Server.SpotInstanceTermination")
    for call in ("find", "finish"):
        reply = machine.reply(call)
        assert (reply["result"], reply["reason"]) == ("Failed", "SpotInterrupted")
    machine.mark_deleted()
    assert [machine.result("find"), machine.result("delete")] == ["NotFound", "Done"]


def test_a_stopped_instance_is_still_the_server(machine, aws):
    aws.admin.stop_instances(InstanceIds=[machine.create()])
    assert machine.reply("find")["server"]["status"]["state"] == "stopped"
    assert [machine.result("delete"), machine.result("delete")] == ["Pending", "Done"]


def test_a_restored_machine_finds_its_instance(machine):
    machine.create()
    machine.restore()
    assert machine.reply("find")["server"]["providerID"] == machine.server["providerID"]


def test_an_instance_that_lost_its_tags_is_neither_gone_nor_terminated(machine, aws):
    aws.admin.delete_tags(Resources=[machine.create()], Tags=[{"Key": "cluster.k8s.io/fleet"}])
    machine.status["providerStatus"]["launchTime"] = ago(hours=2)
    for call in ("find", "finish", "delete"):
        assert "must have the tags cluster.k8s.io/fleet=slipway" in machine.error(call)
    assert states(aws, machine) == ["running"]


@pytest.mark.parametrize("difference", ["name", "namespace"])
def test_a_machine_cannot_reach_anothers_instance(machine, aws, difference):
    machine.create()
    other = Machine(machine.provider, machine.config, machine.name)
    other.metadata[difference] = "other"
    other.mark_deleted(minutes_ago=6)
    other.spec["providerID"] = machine.server["providerID"]
    assert [other.result("find"), other.result("delete")] == ["NotFound", "Done"]
    assert states(aws, machine) == ["running"]


@pytest.mark.parametrize("name", ["*", "web-????????", "web\\"])
def test_a_name_is_never_a_pattern(machine, aws, name):
    machine.metadata["name"] = name
    assert "machine.metadata.name" in machine.error("delete")
    assert aws.calls == []


def test_fleets_do_not_see_each_other(machine, aws):
    machine.create()
    with Provider(machine.provider.credentials, aws.url, "--fleet=other") as provider:
        namesake = Machine(provider, machine.config, machine.name)
        assert [namesake.result("find"), namesake.result("delete")] == ["NotFound", "Done"]
        namesake.create()
        assert [server["providerID"] for server in listed(provider)] == [namesake.server["providerID"]]
    assert states(aws, machine) == ["running", "running"]


def test_another_accounts_keys_get_an_error_and_new_keys_do_not(machine, aws):
    machine.create()
    machine.status["providerStatus"]["launchTime"] = ago(hours=2)
    machine.secrets = secrets(OTHER_KEY)
    for call in CALLS:
        assert f"are of account {OTHER_ACCOUNT}, not {ACCOUNT}" in machine.error(call)
    assert {call.action for call in aws.calls if call.key == OTHER_KEY} == {"GetCallerIdentity"}

    machine.secrets = secrets(ROTATED_KEY, AWS_SESSION_TOKEN="dummy-session")
    assert machine.result("find") == "Found"
    assert (aws.calls[-1].key, aws.calls[-1].session_token) == (ROTATED_KEY, "dummy-session")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "lacks the Secret aws-credentials"),
        ({"aws-credentials": {}}, "has no AWS_ACCESS_KEY_ID"),
        (secrets(""), "has no AWS_ACCESS_KEY_ID"),
        (secrets(AWS_SECRET_ACCESS_KEY="\n"), "has no AWS_SECRET_ACCESS_KEY"),
    ],
)
def test_the_providers_own_keys_are_never_used(machine, aws, given, message):
    machine.secrets = given
    assert message in machine.error("create")
    assert message in machine.provider.call("list", {"secrets": given}).body["message"]
    assert aws.calls == []


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"region": "ap-south-1"}, "serves only eu-west-1, us-east-1"),
        ({"kind": "Ec2MachineV2"}, "knows only the kind Ec2Machine"),
        ({"endpoint": "http://127.0.0.1:1"}, "does not know the field endpoint"),
        ({"rootDisk": {"snapshot": "x"}}, "does not know the field rootDisk.snapshot"),
    ],
)
def test_what_another_replica_may_know_is_an_error_and_no_failure(machine, aws, fields, message):
    machine.config |= fields
    for call in CALLS:
        assert message in machine.error(call)
    assert aws.calls == []


@pytest.mark.parametrize(
    ("action", "call"),
    [("DescribeInstances", "find"), ("RunInstances", "create"), ("TerminateInstances", "delete")],
)
def test_throttling_slows_the_manager_down_and_is_not_retried(machine, aws, action, call):
    machine.create()
    aws.calls.clear()
    aws.errors[action] = (503, "RequestLimitExceeded", "Request limit exceeded.")
    answer = machine.answer(call)
    assert (answer.status, answer.headers["Retry-After"]) == (429, "3")
    assert len(aws.sent(action)) == 1


@pytest.mark.parametrize(
    "error", [(503, "Unavailable"), (403, "UnauthorizedOperation"), (400, "InvalidParameterValue")]
)
def test_an_error_from_describe_is_never_taken_for_no_server(machine, aws, error):
    aws.errors["DescribeInstances"] = (*error, "")
    for call in ("find", "finish", "delete"):
        answer = machine.answer(call)
        assert answer.status == 502
        assert f"DescribeInstances in us-east-1: {error[1]}" in answer.body["message"]


def test_a_reply_that_is_not_from_ec2_is_never_taken_for_no_server(machine, aws):
    aws.errors["DescribeInstances"] = (200, None, "Please log in to the proxy")
    assert machine.error("find") == "DescribeInstances in us-east-1: the reply is not XML"


def test_a_lack_of_capacity_is_waited_out(machine, aws):
    aws.errors["RunInstances"] = (500, "InsufficientInstanceCapacity", "None left")
    assert "InsufficientInstanceCapacity: None left" in machine.error("create")
    aws.errors.clear()
    assert machine.result("create") == "Done"


@pytest.mark.parametrize(
    ("fields", "message"), [({"image": "ami-00000000"}, "ami-00000000"), ({"subnets": ["subnet-00000000"]}, "NotFound")]
)
def test_a_missing_image_or_subnet_is_waited_for(machine, fields, message):
    machine.config |= fields
    assert message in machine.error("create")


def test_what_can_never_be_launched_fails_the_machine(machine, aws):
    def failure():
        reply = machine.reply("create")
        assert reply["result"] == "Failed"
        return f"{reply['reason']}: {reply['message']}"

    aws.errors["RunInstances"] = (400, "Unsupported", "Not in this zone")
    assert failure() == "LaunchRefused: RunInstances in us-east-1: Unsupported: Not in this zone"
    machine.spec["failureDomain"] = "us-east-1f"
    assert failure().startswith("NoSubnetInZone: no subnet is in 'us-east-1f'; the config's are in us-east-1a, ")
    machine.user_data = random.Random(1).randbytes(17_000).hex()
    assert failure().startswith("UserDataTooLarge: the user data has ")
    machine.config["tags"] = {"cluster.k8s.io/machine": "other"}
    assert failure().startswith("InvalidConfig: tags: the key 'cluster.k8s.io/machine' is reserved")

    assert len(aws.sent("RunInstances")) == 1
    machine.mark_deleted(minutes_ago=6)
    assert machine.result("delete") == "Done"


def test_secrets_that_aws_quotes_are_blanked(machine, aws):
    machine.create()
    [sent] = aws.sent("RunInstances")
    aws.errors["RunInstances"] = (400, "AuthFailure", f"{KEY} {SECRET_KEY} {sent['UserData']}")
    assert machine.error("create").endswith("AuthFailure: [redacted] [redacted] [redacted]")
    machine.secrets = secrets("AKIADUMMYREVOKED0000")
    assert machine.error("find").endswith("InvalidClientTokenId: The key [redacted] is unknown")


def test_validate_needs_neither_keys_nor_aws(provider, config, aws):
    def faults(**fields):
        return provider.call("validate", {"config": config | fields}).body["faults"]

    assert faults() == []
    assert [fault["field"] for fault in faults(region="ap-south-1", spotMaxPrice="1")] == ["region", "spotMaxPrice"]
    assert faults(account=1) == [{"field": "account", "message": "Input should be a valid string"}]
    assert provider.call("validate", {"config": config | {"new": 1}}).status == 400
    assert aws.calls == []


def test_describe_gives_the_subnets_zones_and_the_types_size(provider, config, aws):
    assert describe(provider, config | {"subnets": config["subnets"][:0:-1]}).body == {
        "result": "Done",
        "failureDomains": ["us-east-1b", "us-east-1c"],
        "capacity": {"cpu": "2", "memory": "8192Mi"},
    }
    assert "m0.none" in describe(provider, config | {"instanceType": "m0.none"}).body["message"]


def test_describe_leaves_out_a_zone_that_lacks_the_type(provider, config, aws):
    vpc = aws.admin.describe_subnets(SubnetIds=config["subnets"])["Subnets"][0]["VpcId"]
    subnet = aws.admin.create_subnet(VpcId=vpc, CidrBlock="10.0.9.0/24", AvailabilityZone="us-east-1e")["Subnet"]
    both = [config["subnets"][0], subnet["SubnetId"]]
    assert describe(provider, config | {"subnets": both}).body["failureDomains"] == ["us-east-1a"]
    assert "offers m6i.large" in describe(provider, config | {"subnets": both[1:]}).body["message"]


def test_list_has_the_live_instances_of_every_page_and_region(provider, config, aws):
    machines = [Machine(provider, one) for one in (config, config, config, aws.make_config(REGIONS[1]))]
    instance_ids = [machine.create() for machine in machines]
    aws.admin.terminate_instances(InstanceIds=instance_ids[:1])

    names = [machine.name for machine in machines]
    servers = [server for server in listed(provider) if server["name"] in names]
    assert sorted(servers, key=lambda server: names.index(server["name"])) == [
        {"providerID": machine.server["providerID"], "namespace": "team", "name": machine.name}
        for machine in machines[1:]
    ]
    assert sum("NextToken" in parameters for parameters in aws.sent("DescribeInstances")) >= 6


def test_the_iam_policy_has_the_actions_that_are_used_and_no_others(machine, aws):
    describe(machine.provider, machine.config)
    machine.create()
    machine.reply("delete")
    # GetCallerIdentity needs no permission, and RunInstances needs the last two.
    used = {f"ec2:{call.action}" for call in aws.calls if call.action != "GetCallerIdentity"}
    used |= {"ec2:CreateTags", "iam:PassRole"}

    allowed = set()
    for statement in json.loads((EXAMPLE / "iam-policy.json").read_text())["Statement"]:
        actions = statement["Action"]
        allowed |= {actions} if isinstance(actions, str) else set(actions)
    assert allowed == used
