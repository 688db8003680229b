"""The real manager, on a real API server, drives the provider through the manifests in config/ and samples/."""

import base64
import gzip
import json
import os
import shlex
import subprocess
from contextlib import contextmanager

import pytest
import yaml

from fake_aws import KEY, SECRET_KEY
from harness import EXAMPLE, REPOSITORY, Provider, wait_for

SLIPWAY = os.environ.get("SLIPWAY", REPOSITORY / "target/debug/slipway")
CAPACITY = "capacity.cluster-autoscaler.kubernetes.io/"


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, text=True, stdout=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


class Cluster:
    def __init__(self, environment):
        self.environment = environment

    def run(self, *command, stdin=None):
        ended = subprocess.run(command, env=self.environment, input=stdin, capture_output=True, text=True, timeout=120)
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended.stdout

    def kubectl(self, *arguments, stdin=None):
        return self.run("kubectl", "--namespace=team", *arguments, stdin=stdin)

    def get(self, *arguments):
        return json.loads(self.kubectl("get", "--output=json", *arguments))

    def apply(self, *objects, options=()):
        self.run("kubectl", "apply", "--filename=-", *options, stdin=yaml.safe_dump_all(objects))


@pytest.fixture
def cluster(tmp_path):
    with running([SLIPWAY, "dev"]) as dev:
        # It prints `export PATH=FOLDER:"$PATH"` and `export KUBECONFIG=FILE` once it is ready.
        lines = [dev.stdout.readline(), dev.stdout.readline()]
        assert all(lines), "slipway dev has stopped"
        exports = dict(shlex.split(line)[1].split("=", 1) for line in lines)
        exports["PATH"] = exports["PATH"].replace("$PATH", os.environ["PATH"])
        yield Cluster(os.environ | exports | {"KUBECACHEDIR": str(tmp_path / "kubectl")})


def publish_cluster_info(cluster):
    """Does what `kubeadm init` would have."""
    view = json.loads(cluster.kubectl("config", "view", "--flatten", "--output=json"))
    kubeconfig = {"apiVersion": "v1", "kind": "Config", "clusters": view["clusters"]}
    metadata = {"namespace": "kube-public", "name": "cluster-info"}
    data = {"kubeconfig": yaml.safe_dump(kubeconfig)}
    cluster.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})


@pytest.fixture
def installed(cluster, aws, tmp_path):
    """Follows docs/ec2.md. There is no kubelet, so a process at a URL stands in for the Deployment's Pods."""
    credentials = tmp_path / "credentials"
    cluster.run(SLIPWAY, "provider", "credentials", credentials, "--host=127.0.0.1")
    objects = {one["kind"]: one for one in yaml.safe_load_all(cluster.kubectl("kustomize", EXAMPLE / "config"))}
    [container] = objects["Deployment"]["spec"]["template"]["spec"]["containers"]

    with Provider(credentials, aws.url, *container["args"], f"--credentials={credentials}") as provider:
        service = objects["Provider"]["spec"].pop("service")
        assert objects["Service"]["metadata"] == {"namespace": service["namespace"], "name": service["name"]}
        assert objects["Service"]["spec"]["ports"][0]["port"] == service["port"]
        objects["Provider"]["spec"]["url"] = f"https://127.0.0.1:{provider.port}"
        # A warning would be that the Pods break the namespace's security standard.
        cluster.apply(*objects.values(), options=["--warnings-as-errors"])
        cluster.kubectl("create", "secret", "generic", "credentials", "-n=ec2-provider", f"--from-file={credentials}")

        publish_cluster_info(cluster)
        keys = [f"--from-literal=AWS_ACCESS_KEY_ID={KEY}", f"--from-literal=AWS_SECRET_ACCESS_KEY={SECRET_KEY}"]
        for namespace in ("team", "check"):
            cluster.kubectl("create", "namespace", namespace)
            cluster.kubectl("label", "namespace", namespace, "cluster.k8s.io/joins-management-cluster=true")
            cluster.kubectl("create", "secret", "generic", "aws-credentials", f"-n={namespace}", *keys)
        cluster.kubectl("wait", "provider/ec2", "--for=condition=Ready", "--timeout=90s")
        yield cluster


def test_a_pool_on_ec2(installed, aws, config, tmp_path):
    aws.lag = 1
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    check = [SLIPWAY, "provider", "check", "ec2", f"--config={tmp_path}/config.yaml", "--namespace=check", "--no-nodes"]
    # Both mostly wait, so they run side by side.
    with running(check, env=installed.environment, stderr=subprocess.STDOUT) as checking:
        run_a_pool(installed, aws, config)
        output, _ = checking.communicate(timeout=120)
    assert checking.returncode == 0, output
    assert [instance["State"]["Name"] for instance in aws.instances(namespace="check")] == ["terminated"] * 2


def run_a_pool(cluster, aws, config):
    pool, health_check = yaml.safe_load_all((EXAMPLE / "samples/pool.yaml").read_text())
    pool["metadata"]["annotations"] = {
        "cluster.k8s.io/cluster-api-autoscaler-node-group-min-size": "0",
        "cluster.k8s.io/cluster-api-autoscaler-node-group-max-size": "5",
    }
    template = pool["spec"]["template"]["spec"]
    template["provider"]["config"] |= {key: config[key] for key in ("image", "subnets", "securityGroups")}

    template["provider"]["config"]["spotMaxPrice"] = "1"
    with pytest.raises(AssertionError, match=r"spotMaxPrice.*needs spot: true"):
        cluster.apply(pool, options=["--namespace=team"])
    del template["provider"]["config"]["spotMaxPrice"]
    cluster.apply(health_check, options=["--namespace=team", "--dry-run=server"])
    cluster.apply(pool, options=["--namespace=team"])

    def provisioned():
        machines = cluster.get("machines")["items"]
        states = [machine.get("status", {}).get("providerStatus", {}).get("state") for machine in machines]
        return states == ["running"] * 3 and all("providerID" in machine["spec"] for machine in machines) and machines

    def instance_of(machine):
        [instance] = aws.instances(namespace="team", machine=machine["metadata"]["name"])
        return instance

    machines = wait_for("three instances", provisioned)
    assert sorted(machine["spec"]["failureDomain"] for machine in machines) == [f"us-east-1{zone}" for zone in "abc"]
    annotations = cluster.get("machinedeployment/workers")["metadata"]["annotations"]
    assert (annotations[CAPACITY + "cpu"], annotations[CAPACITY + "memory"]) == ("2", "8192Mi")

    secrets = cluster.get("secrets", "-n=kube-system", "--field-selector=type=bootstrap.kubernetes.io/token")["items"]
    tokens = [base64.b64decode(secret["data"]["token-secret"]).decode() for secret in secrets]
    for machine in machines:
        instance = instance_of(machine)
        zone = instance["Placement"]["AvailabilityZone"]
        assert zone == machine["spec"]["failureDomain"]
        assert machine["spec"]["providerID"] == f"aws:///{zone}/{instance['InstanceId']}"
        user_data = user_data_of(aws, instance)
        assert "kubeadm" in user_data
        assert "aws:///{{ v1.availability_zone }}/{{ v1.instance_id }}" in user_data
        assert machine["metadata"]["name"] in user_data
        assert sum(token in user_data for token in tokens) == 1

    abandoned, *others = machines
    interrupted = f"machine/{others[0]['metadata']['name']}"
    aws.states[instance_of(others[0])["InstanceId"]] = ("shutting-down", "Server.SpotInstanceTermination")
    # The manager asks about a server without a Node once a minute, or when its Machine changes.
    cluster.kubectl("annotate", interrupted, "example.com/changed=")
    cluster.kubectl("wait", interrupted, "--for=jsonpath={.status.failureReason}=SpotInterrupted", "--timeout=90s")
    aws.states.clear()

    cluster.kubectl("annotate", "machine", abandoned["metadata"]["name"], "cluster.k8s.io/abandon=")
    cluster.kubectl("delete", "machinedeployment/workers", "--timeout=90s")
    assert [instance_of(machine)["State"]["Name"] for machine in others] == ["terminated"] * 2

    def leaked():
        return [server["providerID"] for server in cluster.get("provider/ec2")["status"].get("leakedServers", [])]

    wait_for("the leak", lambda: abandoned["spec"]["providerID"] in leaked())
    assert not {machine["spec"]["providerID"] for machine in others} & set(leaked())
    assert instance_of(abandoned)["InstanceId"] in cluster.run(SLIPWAY, "status", "--namespace=team")
    assert instance_of(abandoned)["State"]["Name"] == "running"


def user_data_of(aws, instance):
    """The text of the user data's files."""
    attribute = aws.admin.describe_instance_attribute(InstanceId=instance["InstanceId"], Attribute="userData")
    text = gzip.decompress(base64.b64decode(attribute["UserData"]["Value"])).decode()
    assert text.startswith("#cloud-config\n")
    return "\n".join(base64.b64decode(file["content"]).decode() for file in yaml.safe_load(text)["write_files"])
