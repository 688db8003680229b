//! `slipway dev`, from its start to Ctrl-C.

use crate::harness::*;
use slipway_testenv::Process;
use std::{fs, path::Path, process::Command};

#[tokio::test]
async fn it_serves_the_samples_from_the_lines_that_it_prints_and_cleans_up_on_ctrl_c() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    let mut dev = Process::spawn(slipway(&["dev"]), &log).unwrap();
    let is_announced = |log: &String| log.contains("export KUBECONFIG=") && log.ends_with('\n');
    let output = until(
        "it to be ready",
        async || fs::read_to_string(&log).unwrap(),
        is_announced,
    )
    .await;

    let exports: Vec<&str> = output
        .lines()
        .filter(|line| line.starts_with("export "))
        .collect();
    let script = format!(
        "kubectl apply -k config/samples/v1alpha1 && kubectl wait --for=condition=Ready \
         --timeout={PATIENCE}s md --all"
    );
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!(
        "{}; {script} && echo \"$KUBECONFIG\"",
        exports.join("; ")
    ));
    shell.current_dir(repository()).env("HOME", folder.path());
    let kubeconfig = run(shell).await.ok().lines().last().unwrap().to_owned();

    dev.signal("INT").unwrap();
    let status = until(
        "it to exit",
        async || dev.try_wait().unwrap(),
        Option::is_some,
    )
    .await
    .unwrap();
    assert!(status.success(), "{}", fs::read_to_string(&log).unwrap());
    eventually("its folder to go", async || {
        !Path::new(&kubeconfig).exists()
    })
    .await;
}
