//! A supervised process, while its owner lives.

use std::{fs, os::unix::process::ExitStatusExt, process::Command};

use slipway_testenv::Process;
use tempfile::NamedTempFile;

use crate::{procfs, wait_until};

fn spawn(script: &str, log: &NamedTempFile) -> Process {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    Process::spawn(command, log.path()).unwrap()
}

#[test]
fn output_is_appended_and_the_status_is_the_programs_own() {
    let log = NamedTempFile::new().unwrap();
    fs::write(&log, "earlier\n").unwrap();
    let mut process = spawn("cat; echo $$; echo complaint >&2; exit 3", &log);
    wait_until("it exits", || process.try_wait().unwrap().is_some());
    assert_eq!(process.try_wait().unwrap().unwrap().code(), Some(3));
    assert_eq!(
        fs::read_to_string(&log).unwrap(),
        format!("earlier\n{}\ncomplaint\n", process.id())
    );
}

#[test]
fn signals_reach_the_program() {
    for (name, number) in [("TERM", 15), ("KILL", 9)] {
        let mut process = spawn("exec sleep 600", &NamedTempFile::new().unwrap());
        process.signal("STOP").unwrap();
        wait_until("it stops", || procfs::is_stopped(process.id()));
        process.signal("CONT").unwrap();
        process.signal(name).unwrap();
        wait_until("it exits", || process.try_wait().unwrap().is_some());
        assert_eq!(process.try_wait().unwrap().unwrap().signal(), Some(number));
    }
}

#[test]
fn drop_kills_descendants_too() {
    let process = spawn("sleep 600 & wait", &NamedTempFile::new().unwrap());
    wait_until("it has a child", || {
        !procfs::children(process.id()).is_empty()
    });
    let pid = process.id();
    let child = procfs::children(process.id())[0];
    drop(process);
    assert!(!procfs::is_alive(pid));
    wait_until("the child is gone", || !procfs::is_alive(child));
}

#[test]
fn mistakes_are_named() {
    let log = NamedTempFile::new().unwrap();
    let error = Process::spawn(Command::new("/absent/program"), log.path())
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("cannot start /absent/program: No such file"),
        "{error}"
    );

    let error = spawn("exec sleep 600", &log)
        .signal("NOPE")
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("cannot send NOPE to sh") && error.contains("invalid signal"),
        "{error}"
    );
}
