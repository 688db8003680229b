//! Tests what the framework gives the noticeboard's binary: `validate`, `convert` and a Helm chart.
#![allow(clippy::unwrap_used)]

use serde_json::{Value, json};
use slipway_framework::apply::manifest;
use std::{
    fs,
    io::{Seek, Write},
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

const AT_V1: &str = "\
apiVersion: noticeboard.example.com/v1
kind: Notice
metadata: {name: reboot}
spec: {message: {subject: Reboot, body: At noon.}}
";

const AT_V2: &str = "\
apiVersion: noticeboard.example.com/v2
kind: Notice
metadata: {name: outage}
spec: {title: Outage, severity: Warning}
";

const FOREIGN: &str = "\
apiVersion: cluster.k8s.io/v1alpha1
kind: Machine
metadata: {name: worker}
spec: {anything: 1}
";

#[test]
fn validate_accepts_every_version_and_skips_other_groups() {
    let ran = noticeboard("validate -f -", &[AT_V1, AT_V2, FOREIGN].join("---\n"));
    let summary = "2 objects checked, 1 of other groups skipped (cluster.k8s.io/v1alpha1); \
                   0 errors, 0 warnings";
    ran.assert_exits(0, &[summary]);
    assert_eq!(ran.stdout, "");
}

#[test]
fn validate_names_each_fault_as_its_manifest_has_it() {
    let documents = [
        AT_V1.replace("subject: Reboot, ", ""),
        AT_V2.replace("title", "titel"),
        AT_V2.replace("/v2", "/v3"),
        AT_V2.replace("kind: Notice", "kind: Note"),
        AT_V1.replace("noticeboard.example.com/", ""),
    ];
    let ran = noticeboard("validate -f -", &documents.join("---\n"));
    let faults = [
        r#"document 1: Notice "reboot": spec.message.subject: Required value"#,
        r#"document 2: Notice "outage": spec.title: Required value"#,
        r#"document 2: Notice "outage": spec.titel: unknown field"#,
        r#"document 3: Notice "outage": apiVersion: Unsupported value"#,
        r#"document 4: Note "outage": kind: Unsupported value"#,
        r#"document 5: Notice "reboot": apiVersion: Unsupported value"#,
        "5 objects checked; 6 errors, 0 warnings",
    ];
    ran.assert_exits(1, &faults);
}

#[test]
fn convert_goes_to_the_newest_version_by_default_and_adds_no_defaults() {
    let ran = noticeboard("convert -f -", &[AT_V1, FOREIGN].join("---\n"));
    let summary = "1 object converted to v2, 1 of other groups passed through";
    ran.assert_exits(0, &[summary]);

    let notice = json!({
        "apiVersion": "noticeboard.example.com/v2",
        "kind": "Notice",
        "metadata": {"name": "reboot"},
        "spec": {"title": "Reboot", "text": "At noon."},
    });
    assert_eq!(parse(&ran.stdout), [notice, parse(FOREIGN).remove(0)]);
}

#[test]
fn convert_keeps_what_the_other_version_cannot_hold() {
    let there = noticeboard("convert -f - --to noticeboard.example.com/v1", AT_V2);
    there.assert_exits(0, &["1 object converted to v1;"]);
    let spec = &parse(&there.stdout)[0]["spec"];
    assert_eq!(*spec, json!({"message": {"subject": "Outage"}}));

    let back = noticeboard("convert -f - --to v2 -o json", &there.stdout);
    back.assert_exits(0, &["1 object converted to v2;"]);
    let notice: Value = serde_json::from_str(&back.stdout).unwrap();
    assert_eq!([notice], *parse(AT_V2));
}

#[test]
fn convert_prints_nothing_after_an_error() {
    let unknown = noticeboard("convert -f - --to v3", AT_V1);
    unknown.assert_exits(2, &["'v3'", "noticeboard.example.com has v2, v1"]);
    assert_eq!(unknown.stdout, "");

    let mistyped = AT_V1.replace("Reboot", "12");
    let ran = noticeboard("convert -f -", &[AT_V2, &mistyped].join("---\n"));
    ran.assert_exits(1, &["spec.message.subject: Invalid value", "a string"]);
    assert_eq!(ran.stdout, "");
}

#[test]
fn the_chart_passes_lint_and_renders_what_install_applies() {
    let chart = Chart::generate();
    let lint = run(chart.helm("lint chart --strict --set image=board:1"), "");
    lint.assert_exits(0, &[]);
    assert!(lint.stdout.contains("0 chart(s) failed"), "{}", lint.stdout);

    let everything = "--set replicas=3 --set logFormat=json --set monitoring.enabled=true \
                      --set certManager.enabled=true --set networkPolicy.enabled=true";
    for choices in ["", everything] {
        let flags = format!("--namespace board --set image=board:1 {choices}");
        let rendered = run(chart.helm(&format!("template board chart {flags}")), "");
        rendered.assert_exits(0, &[]);
        let printed = noticeboard(&format!("manifests {flags}"), "");
        printed.assert_exits(0, &[]);
        assert_eq!(installed(&rendered.stdout), installed(&printed.stdout));
    }
}

#[test]
fn the_chart_refuses_settings_that_the_noticeboard_lacks() {
    let chart = Chart::generate();
    let args = "template board chart --set image=board:1 --set providers={ssh}";
    run(chart.helm(args), "").assert_exits(1, &["'providers' not allowed"]);
    run(chart.helm("template board chart"), "").assert_exits(1, &["set image"]);
}

#[test]
fn nothing_in_the_chart_is_about_machines() {
    let chart = Chart::generate();
    let files = files_in(&chart.folder.path().join("chart"));
    let crd = "customresourcedefinition-notices.noticeboard.example.com.yaml";
    assert!(files.iter().any(|file| file.ends_with(crd)), "{files:?}");

    for file in files {
        let text = fs::read_to_string(&file).unwrap().to_lowercase();
        // The framework's own annotations have this prefix.
        let text = text.replace("operator.slipway/", "");
        // The names of Kubernetes' own types have this one.
        let text = text.replace("io.k8s.apimachinery.", "");
        for word in ["slipway", "machine", "provider", "cluster.k8s.io"] {
            assert!(!text.contains(word), "{word} in {}", file.display());
        }
    }
}

mod isolated {
    use super::*;
    use k8s_openapi::api::apps::v1::Deployment;
    use slipway_framework::{prelude::*, testenv::ControlPlane, tokio};

    #[tokio::test]
    async fn helm_installs_upgrades_and_uninstalls_the_chart() {
        // Helm 4 needs a recent release.
        let builder = ControlPlane::builder().kubernetes_version("1.34");
        let plane = builder.start().await.unwrap();
        let chart = Chart::generate();
        let helm = |args: &str| {
            let mut command = chart.helm(&format!("{args} --namespace board"));
            command.env("KUBECONFIG", plane.kubeconfig());
            run(command, "").assert_exits(0, &[]);
        };
        let deployments = kube::Api::<Deployment>::namespaced(plane.client().unwrap(), "board");
        let name = "noticeboard-controller-manager";

        helm("install board chart --create-namespace --set image=board:1");
        helm("upgrade board chart --reset-then-reuse-values --set replicas=3");
        let spec = json!(deployments.get(name).await.unwrap().spec);
        assert_eq!(spec["replicas"], 3);
        let container = &spec["template"]["spec"]["containers"][0];
        assert_eq!(container["image"], "board:1");

        // The CRD stays, since deleting it would delete every Notice.
        helm("uninstall board");
        assert_eq!(deployments.get_opt(name).await.unwrap(), None);
        let mut kubectl = plane.kubectl();
        kubectl.args(["get", "crd", "notices.noticeboard.example.com"]);
        run(kubectl, "").assert_exits(0, &[]);
    }
}

/// A folder that `manifests --output-dir` wrote. The chart is in its subfolder `chart`.
struct Chart {
    folder: TempDir,
    helm: PathBuf,
}

impl Chart {
    fn generate() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_noticeboard"));
        command.args(["manifests", "--output-dir"]);
        command.arg(folder.path());
        run(command, "").assert_exits(0, &[]);

        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../hack/install-test-tools");
        let tools = run(Command::new(script), "");
        tools.assert_exits(0, &[]);
        let helm = Path::new(tools.stdout.trim()).join("helm/bin/helm");
        Self { folder, helm }
    }

    /// Helm in that folder, with none of the user's files and no cluster.
    fn helm(&self, args: &str) -> Command {
        let folder = self.folder.path();
        let mut command = Command::new(&self.helm);
        command.args(args.split_whitespace());
        command.current_dir(folder);
        command.env_clear();
        command.env("HOME", folder);
        command.env("KUBECONFIG", folder.join("no-kubeconfig"));
        command
    }
}

struct Ran {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Ran {
    /// Checks the exit code, and that stderr has each of `messages`.
    #[track_caller]
    fn assert_exits(&self, code: i32, messages: &[&str]) {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        for message in messages {
            assert!(self.stderr.contains(message), "{message}\n{}", self.stderr);
        }
    }
}

fn noticeboard(args: &str, input: &str) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_noticeboard"));
    command.args(args.split_whitespace());
    run(command, input)
}

fn run(mut command: Command, input: &str) -> Ran {
    // Writing to a pipe would fail if the command exited without reading it.
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).unwrap();
    stdin.rewind().unwrap();

    let output = command.stdin(stdin).output().unwrap();
    Ran {
        code: output.status.code(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

fn parse(yaml: &str) -> Vec<Value> {
    let input = manifest::parse("stdout", yaml.as_bytes());
    assert!(input.errors.is_empty(), "{:?}", input.errors);
    let manifests = input.manifests.into_iter();
    manifests.map(|manifest| manifest.object).collect()
}

/// The objects in a fixed order, without the two things that Helm does differently: it creates the
/// namespace itself, and it records all settings on the ServiceAccount, and not only those chosen.
fn installed(yaml: &str) -> Vec<Value> {
    let mut objects = parse(yaml);
    objects.retain(|object| object["kind"] != "Namespace");
    for object in &mut objects {
        if object["kind"] == "ServiceAccount" {
            object["metadata"]["annotations"].take();
        }
    }
    objects.sort_by_key(|object| format!("{} {}", object["kind"], object["metadata"]["name"]));
    objects
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_in(&path));
        } else {
            files.push(path);
        }
    }
    files
}
