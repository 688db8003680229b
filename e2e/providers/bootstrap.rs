//! The user data that a provider is handed, and the token in it.

use super::{
    assert_refused, await_message,
    cloud::{Cloud, Trick, says},
    poke,
    served::check,
    shared, space,
    user_data::{Root, check_schema},
};
use crate::harness::*;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;
use std::{fs, os::unix::fs::PermissionsExt};

const EVENT: Kind = Kind {
    name: "Event",
    ..SECRET
};
/// It means something to YAML, to Jinja, to a shell and to sed.
const AWKWARD: &str = "## template: jinja\r\n{{ x }} {% y %} $(reboot) `a` '\" & \\1 \u{85}é";
const PASSWORD: &str = "correct-horse-battery-staple";

async fn cloud_with_cloud_init(space: &Space<'_>) -> Cloud {
    let cloud = Cloud::start().await;
    let template = format!("{}://{{{{ v1.instance_id }}}}", cloud.name);
    cloud
        .register(space, json!({"cloudInit": {"providerID": template}}))
        .await;
    cloud
}

async fn set_trust(space: &Space<'_>, is_trusted: bool) {
    let labels = json!({"cluster.k8s.io/joins-management-cluster": is_trusted.to_string()});
    let label = json!({"metadata": {"labels": labels}});
    space.patch(NAMESPACE, &space.name, label).await.ok();
}

fn machine(cloud: &Cloud, name: &str, spec: Value) -> Value {
    merged(cloud.machine(name), json!({"spec": spec}))
}

/// The token in the user data of the Machine's last `create`.
fn token_of(cloud: &Cloud, machine: &str) -> Token {
    let creates = cloud.calls("machines/create");
    let last = creates
        .iter()
        .rfind(|call| name(&call.request["machine"]) == machine);
    let join = Root::unpack(text(&last.unwrap().request["userData"])).join_configuration();
    let (id, secret) = text(&join["discovery"]["bootstrapToken"]["token"])
        .split_once('.')
        .unwrap();
    Token {
        name: format!("bootstrap-token-{id}"),
        secret: secret.to_owned(),
    }
}

struct Token {
    /// The name of its Secret.
    name: String,
    secret: String,
}

fn decoded(secret: &Value, key: &str) -> String {
    let bytes: ByteString = serde_json::from_value(secret["data"][key].clone()).unwrap();
    String::from_utf8(bytes.0).unwrap()
}

/// The steps are one test, since the first needs a cluster in which nobody has bound the role yet.
#[tokio::test]
async fn a_server_gets_user_data_that_joins_it_with_a_token_of_its_own() {
    let space = space().await;
    let cloud = cloud_with_cloud_init(&space).await;
    let data = json!({"file": AWKWARD, "script": format!("\u{feff}echo second {PASSWORD}\r\n")});
    space
        .create(
            SECRET,
            &json!({"metadata": {"name": "s"}, "stringData": data}),
        )
        .await
        .ok();
    let spec = json!({
        "version": kubelet(0),
        "failureDomain": "z",
        "node": {"labels": {"a": "1"}, "taints": [{"key": "t", "effect": "NoSchedule"}]},
        "bootstrap": {
            "files": [
                {"path": "/etc/{{ a }}: #b", "content": AWKWARD, "owner": "root:root"},
                {"path": "/etc/secret", "secretRef": {"name": "s", "key": "file"}},
            ],
            "preJoinCommands": [
                {"run": "echo first '{{ x }}' $KUBERNETES_VERSION"},
                {"secretRef": {"name": "s", "key": "script"}},
            ],
            "postJoinCommands": [{"run": "#!/bin/sh\necho last"}],
            "kubeletExtraArgs": {"max-pods": "50"},
        },
    });
    space
        .create(MACHINE, &machine(&cloud, "joins", spec))
        .await
        .ok();

    space
        .await_reason(MACHINE, "joins", "Ready", "NamespaceNotTrusted")
        .await;
    set_trust(&space, true).await;
    await_message(
        &space,
        MACHINE,
        "joins",
        "bind the ClusterRole slipway-bootstrap-tokens",
    )
    .await;
    assert!(cloud.calls("machines/create").is_empty());
    // A cloud's error may quote its request.
    cloud.play(|call, request| {
        let quoted = json!({"message": format!("bad data {}", request["userData"])});
        (call == "machines/create").then(|| Trick::Reply(500, quoted.to_string()))
    });
    let system = space.site.space_named("kube-system");
    let role = "--clusterrole=slipway-bootstrap-tokens";
    let account = "--serviceaccount=slipway-system:slipway-controller-manager";
    system
        .kubectl(&["create", "rolebinding", "tokens", role, account])
        .await
        .ok();
    poke(&space, MACHINE, "joins").await;
    let refused = await_message(&space, MACHINE, "joins", "bad data").await;
    cloud.behave();
    poke(&space, MACHINE, "joins").await;
    space
        .await_reason(MACHINE, "joins", "Ready", "WaitingForNode")
        .await;

    let creates = cloud.calls("machines/create");
    let user_data = text(&creates[0].request["userData"]);
    for repeat in &creates[1..] {
        assert_eq!(repeat.request["userData"], user_data);
        assert_eq!(
            repeat.request["idempotencyKey"],
            creates[0].request["idempotencyKey"]
        );
    }
    check_format(user_data).await;
    check_boot(user_data).await;
    check_renewal_and_revocation(&space, &cloud).await;
    check_no_trace(&space, &refused, user_data, &token_of(&cloud, "joins")).await;
    check_other_endings(&space, &cloud).await;
}

async fn check_format(user_data: &str) {
    let checked = check_schema(user_data).await;
    assert!(checked.ok().contains("Valid"));
    // Without its library for schemas, the tool would pass anything.
    let damaged = user_data.replace("\"encoding\"", "\"encodin\"");
    check_schema(&damaged).await.fails(1, "encodin");

    let root = Root::unpack(user_data);
    for (path, mode) in [("/etc/{{ a }}: #b", 0o644), ("/etc/secret", 0o600)] {
        assert_eq!(fs::read_to_string(root.path(path)).unwrap(), AWKWARD);
        assert_eq!(
            fs::metadata(root.path(path)).unwrap().permissions().mode() & 0o777,
            mode
        );
    }
}

async fn check_boot(user_data: &str) {
    let version = kubelet(0);
    let output = Root::unpack(user_data)
        .boot(&format!("{version}+eks"), "cloud:///z/i-1")
        .await
        .ok();
    let lines: Vec<&str> = output.lines().collect();
    assert_eq!(
        lines[..2],
        [
            format!("first {{{{ x }}}} {version}"),
            format!("second {PASSWORD}")
        ]
    );
    assert_eq!(lines[3..], ["last", "slipway: joined as cloud:///z/i-1"]);

    let registration = &serde_json::from_str::<Value>(lines[2]).unwrap()["nodeRegistration"];
    assert_eq!(registration["name"], "joins");
    assert_eq!(
        registration["taints"],
        json!([{"key": "t", "effect": "NoSchedule"}])
    );
    let arguments = registration["kubeletExtraArgs"].to_string();
    for value in [
        "\"50\"",
        "\"cloud:///z/i-1\"",
        "\"a=1,topology.kubernetes.io/zone=z\"",
    ] {
        assert!(arguments.contains(value), "{arguments}");
    }

    for (installed, id, reason) in [
        ("1.2.3", "cloud://1", "the kubelet is 1.2.3, but"),
        (
            &version,
            "cloud://CI_MISSING_JINJA_VAR/x",
            "providerID gives",
        ),
        (&version, "cloud://a\",\"b", "providerID gives"),
    ] {
        let failed = Root::unpack(user_data)
            .boot(installed, id)
            .await
            .fails(1, reason);
        assert!(!failed.stdout.contains("JoinConfiguration"));
    }
}

async fn check_renewal_and_revocation(space: &Space<'_>, cloud: &Cloud) {
    let system = space.site.space_named("kube-system");
    let token = token_of(cloud, "joins");
    let stored = system.get(SECRET, &token.name).await;
    assert_eq!(decoded(&stored, "token-secret"), token.secret);
    let minutes_left = |secret: &Value| {
        let expiration: Timestamp = decoded(secret, "expiration").parse().unwrap();
        expiration.duration_since(Timestamp::now()).as_mins()
    };
    assert!(minutes_left(&stored) <= 15);

    // It is renewed even while the provider is of no use.
    let user_data = &cloud.calls("machines/create")[0].request["userData"];
    let quoted = json!({"message": format!("bad data, again: {user_data}")});
    cloud.on("machines/find", Trick::Reply(500, quoted.to_string()));
    let soon = (Timestamp::now() + SignedDuration::from_mins(2)).to_string();
    system
        .patch(
            SECRET,
            &token.name,
            json!({"stringData": {"expiration": soon}}),
        )
        .await
        .ok();
    poke(space, MACHINE, "joins").await;
    system
        .await_object(SECRET, &token.name, "renewal", |secret| {
            minutes_left(secret) >= 10
        })
        .await;

    await_message(space, MACHINE, "joins", "bad data, again: \"[redacted]").await;

    let node =
        json!({"metadata": {"name": "joins"}, "spec": {"providerID": cloud.servers()["joins"]}});
    space.create(NODE, &node).await.ok();
    let joined = space
        .await_reason(MACHINE, "joins", "Joined", "TokenRevoked")
        .await;
    assert_eq!(condition(&joined, "Joined")["status"], "True");
    assert_eq!(system.get(SECRET, &token.name).await, Value::Null);
    cloud.behave();
}

async fn check_no_trace(space: &Space<'_>, refused: &Value, user_data: &str, token: &Token) {
    let objects = json!([
        refused,
        space.list(MACHINE).await,
        space.list(EVENT).await,
        space.list(PROVIDER).await
    ]);
    let traces = objects.to_string() + &shared().await.manager.log();
    assert!(traces.contains("bad data"));

    let config: Value = serde_json::from_str(user_data.split_once('\n').unwrap().1).unwrap();
    let mut secrets = vec![token.secret.as_str(), PASSWORD];
    for file in items(&config["write_files"]) {
        if ["kubeadm.in", "pre-join-00001"]
            .iter()
            .any(|name| text(&file["path"]).ends_with(name))
        {
            secrets.push(&text(&file["content"])[..40]);
        }
    }
    assert_eq!(secrets.len(), 4);
    for secret in secrets {
        assert!(!traces.contains(secret), "{secret}");
    }
}

/// A Machine loses its token if it is deleted, fails or is no longer trusted, and says so.
async fn check_other_endings(space: &Space<'_>, cloud: &Cloud) {
    let system = space.site.space_named("kube-system");
    for name in ["deleted", "expired"] {
        space.create(MACHINE, &cloud.machine(name)).await.ok();
        space
            .await_reason(MACHINE, name, "Ready", "WaitingForNode")
            .await;
    }
    space.delete(MACHINE, "deleted").await.ok();
    space.await_gone(MACHINE, "deleted").await;
    assert_eq!(
        system.get(SECRET, &token_of(cloud, "deleted").name).await,
        Value::Null
    );

    system
        .delete(SECRET, &token_of(cloud, "expired").name)
        .await
        .ok();
    poke(space, MACHINE, "expired").await;
    space
        .await_reason(MACHINE, "expired", "Joined", "TokenExpired")
        .await;

    space
        .create(MACHINE, &cloud.machine("distrusted"))
        .await
        .ok();
    space
        .await_reason(MACHINE, "distrusted", "Joined", "WaitingForNode")
        .await;
    set_trust(space, false).await;
    space
        .await_reason(MACHINE, "distrusted", "Joined", "NamespaceNotTrusted")
        .await;
    let token = token_of(cloud, "distrusted");
    assert_eq!(system.get(SECRET, &token.name).await, Value::Null);
    set_trust(space, true).await;

    cloud.on(
        "machines/create",
        says(json!({"result": "Failed", "reason": "NoQuota"})),
    );
    space.create(MACHINE, &cloud.machine("failed")).await.ok();
    space
        .await_reason(MACHINE, "failed", "Joined", "TokenRevoked")
        .await;
    assert_eq!(
        system.get(SECRET, &token_of(cloud, "failed").name).await,
        Value::Null
    );
}

#[tokio::test]
async fn user_data_never_holds_the_key_of_a_ca() {
    let space = space().await;
    let cloud = cloud_with_cloud_init(&space).await;
    set_trust(&space, true).await;
    // This is an RSA key in the form that kubeadm writes.
    let folder = tempfile::tempdir().unwrap();
    for args in [
        "genrsa -traditional -out ca.key 2048",
        "req -x509 -key ca.key -subj /CN=ca -addext basicConstraints=critical,CA:TRUE -out ca.crt -config /dev/null",
    ] {
        let mut openssl = tool("openssl", &args.split(' ').collect::<Vec<_>>());
        openssl.current_dir(&folder);
        run(openssl).await.ok();
    }
    let [certificate, key] =
        ["ca.crt", "ca.key"].map(|name| fs::read_to_string(folder.path().join(name)).unwrap());
    let secret =
        json!({"metadata": {"name": "innocent"}, "stringData": {"a": certificate, "b": key}});
    space.create(SECRET, &secret).await.ok();

    let from_secret =
        json!({"files": [{"path": "/a", "secretRef": {"name": "innocent", "key": "b"}}]});
    let inline = json!({
        "files": [{"path": "/a", "content": certificate}],
        "preJoinCommands": [{"run": format!("cat > /b <<END\n{key}END")}],
    });
    for (name, bootstrap) in [("from-secret", from_secret), ("inline", inline)] {
        space
            .create(
                MACHINE,
                &machine(&cloud, name, json!({"bootstrap": bootstrap})),
            )
            .await
            .ok();
        await_message(&space, MACHINE, name, "a CA's private key").await;
    }
    assert!(cloud.calls("machines/create").is_empty());
    for find in cloud.calls("machines/find") {
        assert!(!find.request.to_string().contains("PRIVATE KEY"));
    }
}

#[tokio::test]
async fn no_token_for_the_managers_cluster_goes_to_a_namespace_that_no_admin_has_trusted() {
    let space = space().await;
    let cloud = cloud_with_cloud_init(&space).await;
    // With no Cluster to be remote from, this record does not move the Machine.
    let forged = annotated("cluster.k8s.io/placement", r#"{"remote": true}"#);
    for machine in [
        cloud.machine("plain"),
        merged(cloud.machine("forged"), forged),
    ] {
        space.create(MACHINE, &machine).await.ok();
        space
            .await_reason(MACHINE, name(&machine), "Stalled", "NamespaceNotTrusted")
            .await;
    }
    let checked = check(&space, &cloud.name, json!({"kind": cloud.name}), &[]).await;
    checked.fails(1, "needs a namespace that is labelled");
    assert!(cloud.calls("machines/create").is_empty());
}

#[tokio::test]
async fn a_cluster_with_a_kubeconfig_of_its_own_needs_no_trust() {
    let space = space().await;
    let cloud = cloud_with_cloud_init(&space).await;
    let kubeconfig = fs::read_to_string(space.site.control_plane.kubeconfig()).unwrap();
    let secret = json!({"metadata": {"name": "c-kubeconfig"}, "stringData": {"value": kubeconfig}});
    space.create(SECRET, &secret).await.ok();
    space.create(CLUSTER, &cluster("c")).await.ok();
    let member = json!({"metadata": {"labels": {"cluster.k8s.io/cluster-name": "c"}}});
    space
        .create(MACHINE, &merged(cloud.machine("m"), member))
        .await
        .ok();

    space
        .await_reason(MACHINE, "m", "Joined", "WaitingForNode")
        .await;
    let token = token_of(&cloud, "m");
    let system = space.site.space_named("kube-system");
    let stored = system.get(SECRET, &token.name).await;
    assert_eq!(decoded(&stored, "token-secret"), token.secret);
}

#[tokio::test]
async fn a_machines_author_cannot_run_commands_on_a_host() {
    let space = space().await;
    let bootstrap = json!({"preJoinCommands": [{"run": "id"}]});
    let config = json!({"kind": "SshMachine"});
    let inline = object(
        MACHINE,
        "m",
        json!({"bootstrap": bootstrap, "provider": {"config": config}}),
    );
    let reason = "would have no effect, since this provider does not use cloud-init";
    assert_refused(space.create(MACHINE, &inline).await, reason);

    // Admission does not see into a class, so the Machine fails before it claims a Host.
    space
        .create(CLASS, &object(CLASS, "c", json!({"config": config})))
        .await
        .ok();
    let spec = json!({"bootstrap": bootstrap, "provider": {"classRef": {"name": "c"}}});
    space
        .create(MACHINE, &object(MACHINE, "m", spec))
        .await
        .ok();
    let failed = await_message(&space, MACHINE, "m", reason).await;
    assert_eq!(failed["status"]["phase"], "Failed");
}
