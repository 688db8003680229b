//! Nothing is left behind, however the owner ends. Each test runs itself again as the owner.

use std::{
    env, fs,
    io::{self, BufRead, BufReader, Write},
    os::unix::process::CommandExt,
    path::Path,
    process::{self, Child, Command, Stdio},
    thread,
};

use slipway_testenv::{ControlPlane, Process};
use tempfile::TempDir;

use crate::{procfs, wait_until};

const OWNER_ROLE: &str = "SLIPWAY_TESTENV_OWNER_ROLE";

/// Runs the current test again in a process group of its own, as a shell would.
fn owner_command(tmp: &TempDir) -> Command {
    // A script's background job inherits an ignored SIGINT.
    let mut command = Command::new("env");
    command
        .arg("--default-signal=INT")
        .arg(env::current_exe().unwrap());
    command
        .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
        .env(OWNER_ROLE, "1");
    command
        .env("TMPDIR", tmp.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .process_group(0);
    command
}

/// Holds a control plane and a stopped process until stdin closes, then exits without running
/// destructors.
async fn be_the_owner() -> ! {
    let plane = ControlPlane::start().await.unwrap();
    plane.start_controller_manager().await.unwrap();
    let mut sleep = Command::new("sleep");
    sleep.arg("600");
    let stopped = Process::spawn(sleep, &plane.dir().join("sleep.log")).unwrap();
    stopped.signal("STOP").unwrap();
    writeln!(io::stdout(), "owner ready").unwrap();
    io::stdin().read_line(&mut String::new()).unwrap();
    process::exit(0)
}

async fn assert_no_leftovers(end: impl FnOnce(&mut Child)) {
    if env::var_os(OWNER_ROLE).is_some() {
        be_the_owner().await;
    }
    let tmp = tempfile::tempdir().unwrap();
    let mut owner = owner_command(&tmp).spawn().unwrap();
    let mut lines = BufReader::new(owner.stdout.take().unwrap()).lines();
    assert!(
        lines.any(|line| line.unwrap().ends_with("owner ready")),
        "the owner did not start"
    );

    let children = procfs::children(owner.id());
    assert_eq!(
        children
            .iter()
            .filter(|pid| procfs::logs_into(**pid, tmp.path()))
            .count(),
        4
    );
    assert!(
        children.iter().all(|pid| procfs::group(*pid) != owner.id()),
        "Ctrl-C should reach only the owner"
    );

    end(&mut owner);
    owner.wait().unwrap();
    wait_until("every process is gone", || {
        !children.iter().any(|pid| procfs::is_alive(*pid))
    });
    assert_eq!(fs::read_dir(&tmp).unwrap().count(), 0);
}

#[tokio::test]
async fn when_the_owner_is_killed() {
    assert_no_leftovers(|owner| owner.kill().unwrap()).await;
}

#[tokio::test]
async fn when_the_owner_exits_without_destructors() {
    assert_no_leftovers(|owner| drop(owner.stdin.take())).await;
}

#[tokio::test]
async fn when_ctrl_c_hits_the_owners_group() {
    assert_no_leftovers(|owner| {
        let interrupt = format!("kill -s INT -- -{}", owner.id());
        assert!(
            Command::new("sh")
                .args(["-c", &interrupt])
                .status()
                .unwrap()
                .success()
        );
        // `wait` would close stdin, which ends the owner in another way.
        wait_until("the owner is interrupted", || !procfs::is_alive(owner.id()));
    })
    .await;
}

#[tokio::test]
async fn when_the_owner_is_killed_during_an_install() {
    if env::var_os(OWNER_ROLE).is_some() {
        be_the_owner().await;
    }
    let tmp = tempfile::tempdir().unwrap();
    let cache = tempfile::tempdir().unwrap();
    write_endless_installer(&tmp.path().join("micromamba"));
    let mut command = owner_command(&tmp);
    // The assets folder is searched first, so the stand-in wins over a real micromamba.
    command
        .env("KUBEBUILDER_ASSETS", tmp.path())
        .env("XDG_CACHE_HOME", cache.path());
    let mut owner = command
        .env("SLIPWAY_KUBERNETES_VERSION", "1.99")
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the installer runs", || {
        tmp.path().join("micromamba.started").exists()
    });
    let children = procfs::children(owner.id());

    owner.kill().unwrap();
    owner.wait().unwrap();
    wait_until("every process is gone", || {
        !children.iter().any(|pid| procfs::is_alive(*pid))
    });
    let entry = fs::read_dir(cache.path().join("slipway"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let kept: Vec<_> = fs::read_dir(entry)
        .unwrap()
        .map(|file| file.unwrap().file_name())
        .collect();
    assert_eq!(kept, ["lock"]);
}

/// A shell writes it: a file open in this process could leak into another test's fork and be
/// "busy".
fn write_endless_installer(path: &Path) {
    let installer = "#!/bin/sh\ntouch \"$0.started\"\nexec sleep 600";
    let write = ["-c", r#"echo "$0" >"$1" && chmod +x "$1""#, installer];
    assert!(
        Command::new("sh")
            .args(write)
            .arg(path)
            .status()
            .unwrap()
            .success()
    );
}
