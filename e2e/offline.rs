//! `slipway convert` and `slipway validate`, which need no cluster.

use crate::harness::*;

async fn convert(to: &str, input: impl ToString) -> Ran {
    run_with_input(
        slipway(&["convert", "-f", "-", "--to", to, "-o", "json"]),
        &input.to_string(),
    )
    .await
}

async fn validate(flags: &[&str], input: impl ToString) -> Ran {
    run_with_input(
        slipway(&[&["validate", "-f", "-"], flags].concat()),
        &input.to_string(),
    )
    .await
}

fn parsed(ran: Ran) -> Value {
    serde_json::from_str(&ran.ok()).unwrap()
}

#[track_caller]
fn says(ran: &Ran, code: i32, parts: &[&str]) {
    assert!(
        ran.code == code && parts.iter().all(|part| ran.stderr.contains(part)),
        "expected {parts:?}: {ran:#?}"
    );
}

fn old_machine(extra: Value) -> Value {
    let spec = json!({
        "versions": {"kubelet": "1.34.0"},
        "providerConfig": {"value": {"kind": "Elsewhere"}},
    });
    object(MACHINE.old(), "m", merged(spec, extra))
}

async fn as_kubectl_reads(yaml: &str) -> Value {
    let args = [
        "patch",
        "--local",
        "--type=merge",
        "-p",
        "{}",
        "-o",
        "json",
        "-f",
        "-",
    ];
    parsed(space().await.kubectl_with_input(&args, yaml).await)
}

#[tokio::test]
async fn convert_gives_what_the_api_server_gives() {
    let space = space().await;
    let preserved = old_machine(json!({
        "metadata": {"namespace": "idle"},
        "taints": [{"key": "a", "effect": "NoSchedule"}],
    }));
    let draining = merged(
        simulated(json!({})),
        json!({"deletion": {"drainTimeoutSeconds": 5}}),
    );
    let mut objects = vec![preserved, pool(SET, "draining", 0, draining)];
    for version in ["v1alpha1", "v1beta1"] {
        for kind in [
            "cluster",
            "machine",
            "machineclass",
            "machinedeployment",
            "machineset",
        ] {
            let sample = repository().join(format!("config/samples/{version}/{kind}.yaml"));
            objects.push(parsed(
                convert(version, std::fs::read_to_string(sample).unwrap()).await,
            ));
        }
    }
    for object in objects {
        let kind = [CLUSTER, MACHINE, SET, DEPLOYMENT, CLASS]
            .into_iter()
            .find(|kind| object["kind"] == kind.name)
            .unwrap();
        let (from, to) = if object["apiVersion"] == kind.api_version {
            (kind, kind.old())
        } else {
            (kind.old(), kind)
        };
        space.create(from, &object).await.ok();
        // Controllers write meanwhile, so the two views count only if they are of one revision.
        let views = async || {
            json!([
                space.get(from, name(&object)).await,
                space.get(to, name(&object)).await
            ])
        };
        // Until a controller first writes the status, the server adds the CRD's default status,
        // which is no part of conversion.
        let agree = |views: &Value| {
            let is_observed = items(views)
                .iter()
                .all(|view| view["status"]["observedGeneration"] != -1);
            is_observed
                && views[0]["metadata"]["resourceVersion"]
                    == views[1]["metadata"]["resourceVersion"]
        };
        let views: Value = until("one revision at both versions", views, agree).await;
        assert_eq!(parsed(convert(to.api_version, &views[0]).await), views[1]);
    }
}

#[tokio::test]
async fn the_samples_are_valid() {
    let samples = repository().join("config/samples");
    let ran = run(slipway(&[
        "validate",
        "-R",
        "-f",
        samples.to_str().unwrap(),
        "--providers",
        "simulated",
    ]))
    .await;
    says(
        &ran,
        0,
        &[
            "11 objects checked, 3 of other groups skipped",
            "0 errors, 0 warnings",
        ],
    );
}

#[tokio::test]
async fn convert_passes_other_groups_through_and_goes_back() {
    let other =
        json!({"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Machine", "spec": {"a": null}});
    let ran = convert("v1beta1", format!("{}{other}", old_machine(json!({})))).await;
    says(
        &ran,
        0,
        &["1 object converted to v1beta1, 1 of other groups passed through"],
    );
    let list = parsed(ran);
    assert_eq!(
        (
            text(&list["items"][0]["spec"]["version"]),
            &list["items"][1]
        ),
        ("1.34.0", &other)
    );
    let back = parsed(convert("v1alpha1", list).await);
    assert_eq!(back["items"][0]["spec"], old_machine(json!({}))["spec"]);
}

#[tokio::test]
async fn unknown_fields_are_named() {
    let old = old_machine(json!({"roles": ["Master"], "version": "9", "tai\nnts": []}));
    let ran = convert("v1beta1", &old).await;
    let first = "warning: <stdin>:1: document 1: Machine \"m\": spec.roles: unknown field, which \
                 is LEFT OUT";
    says(
        &ran,
        0,
        &[first, "spec.version: unknown", "spec.tai\\nnts: unknown"],
    );
    assert_eq!(
        parsed(ran),
        parsed(convert("v1beta1", old_machine(json!({}))).await)
    );
    says(
        &validate(&[], old).await,
        0,
        &["spec.roles: unknown field", "3 warnings"],
    );
    let new = object(
        MACHINE,
        "m",
        merged(simulated(json!({})), json!({"verison": "1"})),
    );
    validate(&[], new)
        .await
        .fails(1, "spec.verison: unknown field");
}

#[tokio::test]
async fn every_fault_of_every_document_is_reported_and_nothing_is_printed() {
    let good = old_machine(json!({}));
    let annotations = json!({"conversion.cluster.k8s.io/spec.deletion.drainTimeoutSeconds": "{"});
    let patches = [
        json!({}),
        json!({"spec": {"taints": 3, "versions": {"kubelet": 1.1}}}),
        json!({"metadata": {"annotations": annotations}}),
        json!({"kind": "Machin"}),
        json!({"apiVersion": "cluster.k8s.io/v9"}),
        json!({"apiVersion": "v1alpha1"}),
        json!({"spec": {"providerSpec": {"value": {"kind": "Another"}}}}),
    ];
    let input = patches
        .map(|patch| format!("{}\n", merged(good.clone(), patch)))
        .concat()
        + r#"{"a": 1, "a": 2}"#;
    for ran in [
        convert("v1beta1", &input).await,
        validate(&[], &input).await,
    ] {
        let faults = [
            "<stdin>:2: document 2: Machine \"m\": spec.taints: Invalid value: \"integer\": must \
             be an array",
            "document 2: Machine \"m\": spec.versions.kubelet: Invalid value: \"number\": must be \
             a string",
            "must be JSON that fits spec.deletion.drainTimeoutSeconds",
            "document 4: Machin \"m\": kind: Unsupported value",
            "document 5: Machine \"m\": apiVersion: Unsupported value",
            "document 6: Machine \"m\": apiVersion: Unsupported value",
            "document 7: Machine \"m\": spec.providerConfig: Forbidden: is another name",
            "<stdin>:8: document 8: duplicate key \"a\"",
        ];
        says(&ran, 1, &faults);
        assert_eq!(ran.stdout, "");
    }
}

#[tokio::test]
async fn flags_set_the_policy() {
    let unclaimed = old_machine(json!({}));
    says(&validate(&[], &unclaimed).await, 0, &["0 warnings"]);
    says(
        &validate(&["--providers", "simulated"], &unclaimed).await,
        0,
        &["no running provider claims"],
    );
    validate(&[], object(MACHINE, "m", simulated(json!({"typo": 1}))))
        .await
        .fails(1, "config.typo: Forbidden");
    let class = object(
        CLASS,
        "c",
        json!({"config": {"kind": "SimulatedCluster", "typo": 1}}),
    );
    validate(&[], class)
        .await
        .fails(1, "config.typo: Forbidden");
    let set = pool(SET, "s", 6, simulated(json!({})));
    validate(&["--max-replicas", "6"], &set).await.ok();
    validate(&["--max-replicas", "5"], &set)
        .await
        .fails(1, "spec.replicas: Invalid value: 6");
    let dotted = merged(set, json!({"metadata": {"namespace": "a.b"}}));
    validate(&[], dotted).await.fails(1, "without dots");
}

#[tokio::test]
async fn bad_usage_and_empty_input_fail() {
    convert("v2", "")
        .await
        .fails(2, "cluster.k8s.io has v1beta1, v1alpha1");
    run(slipway(&["validate"])).await.fails(2, "--filename");
    validate(&["-f", "-"], "")
        .await
        .fails(2, "stdin can be read only once");
    validate(&[], "# nothing\n---\n")
        .await
        .fails(1, "no objects in");
    convert("v1beta1", "items: []")
        .await
        .fails(1, "no objects in");
    validate(&["-f", "absent.yaml"], old_machine(json!({})))
        .await
        .fails(1, "absent.yaml: cannot read it");
}

const SCALARS: &str = "0644 0o17 0O17 08 09.5 0x1F 0X1f -0x1f 0b11 1_000 1__0 _1 1_ +1 1.10 1.0 1e3 1E+3 1. .5 -.5 ._5 \
    .5_5 1_0.5 1e999 1e7 1e6 1e5 1e-5 y Y n N yes no on Off yEs tRUE nULL true 2018-01-01 2018-01-01T00:00:00Z 1:30 inf \
    -inf NaN -0 = 0x 1e + 1.2.3 0_x1 é";

#[tokio::test]
async fn scalars_are_read_as_kubectl_reads_them() {
    let mut yaml = "apiVersion: x/v1\nkind: Toy\nmetadata: {name: a}\nvalues:\n".to_owned();
    yaml.extend(
        SCALARS
            .split(' ')
            .map(|scalar| format!("- {scalar}\n- {scalar}: key\n")),
    );
    yaml += "- {a: 1, <<: [{a: 2}, {a: 3}]}\n- [a,\nb]\n- \"a\nb\"\n- >\n  a\n  b\n\n- |\n  no newline at the end";
    assert_eq!(
        parsed(convert("v1beta1", &yaml).await),
        as_kubectl_reads(&yaml).await
    );
}

#[tokio::test]
async fn printed_yaml_reads_back_the_same_in_kubectl_and_here() {
    let long = "word ".repeat(20);
    let pieces = [
        "", " ", "  ", "\n", "\n\n", "\t", "\r", "a", "~", "null", "<<", "#", ":", "-", "?", "---",
        "...", "'", "\"", "\\", "|", "%", ",", "{", "\0", "\u{1b}", "\u{7f}", "\u{85}", "\u{a0}",
        "\u{2028}", "\u{feff}", "😀", ".inf", &long,
    ];
    let mut strings: Vec<_> = SCALARS.split(' ').map(str::to_owned).collect();
    strings.extend(
        pieces
            .iter()
            .flat_map(|first| pieces.map(|second| format!("{first}{second}"))),
    );
    let mut random = fastrand::Rng::with_seed(1);
    strings.extend((0..2000).map(|_| {
        (0..5)
            .map(|_| random.choice(pieces).unwrap())
            .collect::<String>()
    }));
    strings.push("k".repeat(2000));
    let values: Vec<_> = strings
        .iter()
        .map(|string| json!([string, {string: string}, {"in": {"deep": [string]}}]))
        .collect();
    let object = json!({
        "apiVersion": "x/v1", "kind": "Toy", "metadata": {"name": "a"},
        "numbers": [0.1, 1e-7, 1e21, i64::MIN, [], {}, null], "values": values, "z": "last\n\n",
    });
    let yaml = run_with_input(
        slipway(&["convert", "-f", "-", "--to", "v1beta1"]),
        &object.to_string(),
    )
    .await
    .ok();
    for (reader, read) in [
        ("we", parsed(convert("v1beta1", &yaml).await)),
        ("kubectl", as_kubectl_reads(&yaml).await),
    ] {
        let wrong: Vec<_> = values
            .iter()
            .zip(items(&read["values"]))
            .filter(|(ours, read)| ours != read)
            .take(9)
            .collect();
        assert!(wrong.is_empty(), "{reader} misread {}", json!(wrong));
        assert!(
            read == object,
            "{reader} misread {} or {}",
            read["numbers"],
            read["z"]
        );
    }
}
