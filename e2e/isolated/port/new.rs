//! The crates that `slipway new` writes are built, linted and run, with no edit.

use super::new_awkward as awkward;
use crate::{
    harness::*,
    isolated::migration::{old_server::OldServer, real_server},
};
use slipway_apply::{json::fields, manifest};
use slipway_migrate::generate_crds;
use slipway_scaffold::{Framework, Package, port};
use slipway_testenv::Process;
use std::{fs, path::Path, process::Command};

async fn new(site: Option<&Site>, folder: &Path, args: &[&str]) -> Ran {
    let mut command = site.map_or_else(|| slipway(&["new"]), |site| site.slipway(&["new"]));
    command.arg(folder).args(args);
    run(command).await
}

/// Runs a script against `dev`, after the lines that that prints.
async fn run_in_dev(dev: Command, folder: &Path, script: &str) -> String {
    let log = folder.join("dev.log");
    let mut dev = Process::spawn(dev, &log).unwrap();
    let is_ready = |log: &String| log.contains("export KUBECONFIG=") && log.ends_with('\n');
    let output = until(
        "dev to be ready",
        async || fs::read_to_string(&log).unwrap(),
        is_ready,
    )
    .await;

    let exports: Vec<&str> = output
        .lines()
        .filter(|line| line.starts_with("export "))
        .collect();
    let mut shell = Command::new("sh");
    shell
        .arg("-ec")
        .arg(format!("{}\n{script}", exports.join("\n")));
    shell.current_dir(folder).env("HOME", folder);
    let output = run(shell).await.ok();

    dev.signal("INT").unwrap();
    let status = until(
        "dev to exit",
        async || dev.try_wait().unwrap(),
        Option::is_some,
    )
    .await;
    assert!(status.unwrap().success());
    output
}

/// Checks that the binary's CRDs say all that the `described` ones do.
async fn assert_serves(manifests: Command, described: &[Value]) {
    let yaml = run(manifests).await.ok();
    let manifests = manifest::parse("stdout", yaml.as_bytes()).manifests;
    for crd in described {
        let is_it = |object: &&Value| object["kind"] == CRD.name && name(object) == name(crd);
        let mut served = manifests
            .iter()
            .map(|manifest| &manifest.object)
            .find(is_it)
            .unwrap()
            .clone();
        // The API server fills this in.
        served["spec"]["names"]["listKind"] = crd["spec"]["names"]["listKind"].clone();
        assert_contains(&served, crd, name(crd));
    }
}

fn assert_contains(actual: &Value, expected: &Value, path: &str) {
    for (key, value) in fields(expected) {
        let path = format!("{path}/{key}");
        match (key.as_str(), value) {
            ("title" | "nullable", Value::String(_) | Value::Bool(_)) => {}
            // Every kind has these, whether or not its schema says so.
            ("apiVersion" | "kind" | "metadata", _)
                if path.ends_with(&format!("V3Schema/properties/{key}")) => {}
            // kube's derive has its own way with those of the root, the spec and the status.
            ("description", Value::String(_)) if path.matches("/properties/").count() < 2 => {}
            ("description", Value::String(description)) => {
                let words = text(&actual[key]).split_whitespace();
                assert!(
                    words.eq(description.split_whitespace()),
                    "{path}: {}",
                    actual[key]
                );
            }
            ("format", _) if value == "date-time" && actual[key] == "datetime" => {}
            ("versions", Value::Array(versions)) => {
                for version in versions {
                    let mut served = items(&actual[key]).iter();
                    let served = served.find(|served| served["name"] == version["name"]);
                    assert_contains(
                        served.unwrap(),
                        version,
                        &format!("{path}/{}", version["name"]),
                    );
                }
            }
            ("subresources", _) if *value == json!({}) => assert!(actual[key].is_null(), "{path}"),
            (_, Value::Object(_)) => {
                assert!(actual[key].is_object(), "{path}");
                assert_contains(&actual[key], value, &path);
            }
            _ => assert_eq!(actual[key], *value, "{path}"),
        }
    }
    if expected["type"] == "object" {
        assert_eq!(actual["required"], expected["required"], "{path}");
    }
}

#[tokio::test]
async fn the_starter_passes_its_tests_and_does_what_its_readme_says() {
    let parent = tempfile::tempdir().unwrap();
    // The framework has a type of this name too.
    let folder = parent.path().join("my-cache");
    new(None, &folder, &["--kind=Cache"]).await.ok();
    run(cargo(&folder, "fmt --check")).await.ok();

    let built = GeneratedCrate::build(&folder).await;
    let tests = run(built.test("operator").await).await.ok();
    assert!(tests.contains("2 passed"), "{tests}");

    let readme = fs::read_to_string(folder.join("README.md")).unwrap();
    let script: Vec<&str> = readme
        .lines()
        .filter(|line| line.starts_with("kubectl "))
        .collect();
    let output = run_in_dev(built.command(&["dev"]), &folder, &script.join("\n")).await;
    assert!(output.contains("message: Hello, world!"), "{output}");
}

#[tokio::test]
async fn the_port_of_an_awkward_api_loses_nothing_and_takes_over_from_its_server() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("zoo");
    let mut described =
        generate_crds(&awkward::document(), awkward::GROUP, &awkward::discovery()).unwrap();
    // Only a real server could have told of a field selector.
    let pens = described
        .with_every_version
        .iter_mut()
        .find(|crd| name(crd).starts_with("pens."));
    pens.unwrap()["spec"]["versions"][0]["selectableFields"] = json!([{"jsonPath": ".spec.type"}]);
    let package = Package::new(&folder, Framework::of_this_build().unwrap()).unwrap();
    package
        .write(port(&package, &described, None).unwrap())
        .unwrap();

    let files = files_under(&folder);
    for (file, code) in [
        ("src/v1.rs", "pub keepers: Option<Vec<PenSpecKeepersItem>>,"),
        ("src/v1.rs", "pub Quantity"),
        ("src/v1.rs", "pub tree: Option<Tree>,"),
        ("src/v1beta1.rs", "pub use crate::v1::"),
    ] {
        assert!(files[file].contains(code), "{code}\n{}", files[file]);
    }

    run(cargo(&folder, "fmt --check")).await.ok();
    let built = GeneratedCrate::build(&folder).await;
    run(built.rustdoc(&[])).await.ok();
    let doctests = run(built.rustdoc(&["--test"])).await.ok();
    assert!(doctests.contains("running 0 tests"), "{doctests}");
    let tests = run(built.test("conversion").await).await.ok();
    assert!(tests.contains("5 passed"), "{tests}");
    assert_serves(
        built.command(&["manifests", "--image=zoo:1"]),
        &described.with_every_version,
    )
    .await;

    let site = Site::bare().await;
    let server = OldServer::start(&site, awkward::discovery(), awkward::document()).await;
    server.insert(
        awkward::PEN,
        object(awkward::PEN, "owls", awkward::pen_spec()),
    );

    // This server would perform each dry run.
    let unsafe_folder = parent.path().join("asked");
    let asked = new(
        Some(&site),
        &unsafe_folder,
        &["--from-group", awkward::GROUP],
    )
    .await;
    asked.fails(1, "pass --scratch");
    assert!(!unsafe_folder.exists());
    assert_eq!(names(&server.objects()), ["owls"]);

    let command = |args: &str| {
        let mut command = built.command(&Vec::from_iter(args.split_whitespace()));
        command.env("KUBECONFIG", site.control_plane.kubeconfig());
        command
    };
    let address = format!("127.0.0.1:{}", site.webhook_port);
    let manager = command(&format!(
        "manager --webhook-bind-address={address} --metrics-bind-address=0 --health-probe-bind-address=0"
    ));
    let _manager = Process::spawn(manager, &folder.join("manager.log")).unwrap();
    let flags = "--yes --accept=all --quiet-period=1s";
    run(command(&format!(
        "migrate run {flags} --webhook-url=https://{address}"
    )))
    .await
    .ok();

    let space = site.space_named("default");
    assert_eq!(
        space.get(awkward::PEN, "owls").await["spec"],
        awkward::pen_spec()
    );
    let old = space.get(awkward::OLD_PEN, "owls").await;
    assert_eq!(
        old["spec"]["animals"],
        json!([{"name": "owl", "diet": "mice"}])
    );

    // A client of the old version does not erase what it cannot see.
    space.replace(awkward::OLD_PEN, "owls", &old).await.ok();
    assert_eq!(
        space.get(awkward::PEN, "owls").await["spec"],
        awkward::pen_spec()
    );

    // Go's clients could not read these times.
    for (field, time) in [("woke", LONG_AGO), ("opens", "noon")] {
        let reply = space
            .patch(awkward::PEN, "owls", json!({"spec": {field: time}}))
            .await;
        assert!(
            text(&reply.body["message"]).contains(&format!("spec.{field}: Invalid value")),
            "{}",
            reply.body
        );
    }
}

/// The first run builds the framework, in a target folder that later runs use again.
#[tokio::test]
async fn cargo_itself_builds_a_starter_and_the_ports_of_real_apis() {
    let parent = tempfile::tempdir().unwrap();
    let cargo = |folder: &Path, args: &str| {
        let mut command = cargo(folder, args);
        command.env(
            "CARGO_TARGET_DIR",
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("generated"),
        );
        command
    };
    let check = async |folder: &Path, tests: &str| {
        for args in ["fmt --check", "clippy --all-targets -- -D warnings", tests] {
            run(cargo(folder, args)).await.ok();
        }
    };

    let starter = parent.path().join("starter");
    new(None, &starter, &[]).await.ok();
    check(&starter, "test").await;

    let site = real_server::start_with_only_claims(&[], &[]).await;
    let space = site.space_named("default");
    let document = space.kubectl(&["get", "--raw=/openapi/v2"]).await.ok();
    // A CRD's group needs a dot. This group's two versions differ more than any others.
    let document = document.replace("/apis/autoscaling/", "/apis/autoscaling.example/");
    let document = document.replace(
        r#""group":"autoscaling""#,
        r#""group":"autoscaling.example""#,
    );
    let mut ports = vec![("cluster.k8s.io", include_str!("../../legacy/openapi.json"))];
    for group in [
        "admissionregistration.k8s.io",
        "autoscaling.example",
        "discovery.k8s.io",
        "networking.k8s.io",
        "scheduling.k8s.io",
        "storage.k8s.io",
    ] {
        ports.push((group, &document));
    }
    for (group, document) in ports {
        let file = parent.path().join("openapi.json");
        fs::write(&file, document).unwrap();
        let folder = parent.path().join(group.replace('.', "-"));
        new(
            None,
            &folder,
            &["--openapi", file.to_str().unwrap(), "--group", group],
        )
        .await
        .ok();
        check(&folder, "test").await;

        let described = generate_crds(
            &serde_json::from_str(document).unwrap(),
            group,
            &Value::Null,
        );
        assert_serves(
            cargo(&folder, "run -- manifests --image=port:1"),
            &described.unwrap().with_every_version,
        )
        .await;
    }

    let claim = real_server::claim("private-name")
        .to_string()
        .replace("gpu", "private-class");
    space
        .create(real_server::CLAIM, &serde_json::from_str(&claim).unwrap())
        .await
        .ok();
    let claims = parent.path().join("claims");
    let flags = ["--from-group", real_server::RESOURCES, "--rate=1000"];
    new(Some(&site), &claims, &flags).await.ok();
    let files = files_under(&claims);
    for (path, text) in &files {
        assert!(!text.contains("private-"), "{path} has a stored value");
    }
    assert!(files["src/resource_claim/conversion.rs"].contains("// Seen in the old server's"));
    check(&claims, "test --test conversion").await;

    // No learned rule can say that two requests must not share a name, or what `count` defaults to.
    let parity = run(cargo(&claims, "test --test parity")).await;
    assert!(
        parity.stdout.contains("what is left to write"),
        "{parity:#?}"
    );
    let script = format!("echo '{claim}' | kubectl create -o yaml -f -");
    let mut dev =
        Command::new(Path::new(env!("CARGO_TARGET_TMPDIR")).join("generated/debug/claims"));
    dev.arg("dev");
    let created = run_in_dev(dev, &claims, &script).await;
    assert!(created.contains("allocationMode: ExactCount"), "{created}");
}
