//! What the kernel says about processes.

use std::{fs, path::Path};

/// A field of `/proc/<pid>/stat`, counted from the one after the name.
fn stat(pid: u32, field: usize) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit_once(") ")?
        .1
        .split(' ')
        .nth(field)
        .map(str::to_owned)
}

pub(crate) fn is_alive(pid: u32) -> bool {
    stat(pid, 0).is_some_and(|state| state != "Z")
}

pub(crate) fn is_stopped(pid: u32) -> bool {
    stat(pid, 0).is_some_and(|state| state == "T")
}

pub(crate) fn group(pid: u32) -> u32 {
    stat(pid, 2).unwrap().parse().unwrap()
}

pub(crate) fn children(parent: u32) -> Vec<u32> {
    let pids = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    pids.filter(|pid| stat(*pid, 1) == Some(parent.to_string()))
        .collect()
}

pub(crate) fn logs_into(pid: u32, dir: &Path) -> bool {
    fs::read_link(format!("/proc/{pid}/fd/1")).is_ok_and(|log| log.starts_with(dir))
}

/// The TCP addresses that a process listens on, as the kernel writes them: `0100007F:1F90`.
pub(crate) fn listening_addresses(pid: u32) -> Vec<String> {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).unwrap();
    let open: Vec<_> = descriptors
        .filter_map(|entry| fs::read_link(entry.ok()?.path()).ok())
        .collect();
    let tables = ["tcp", "tcp6"]
        .map(|table| fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default());
    let rows = tables
        .iter()
        .flat_map(|table| table.lines())
        .map(|row| row.split_whitespace().collect::<Vec<_>>());
    let listening =
        rows.filter(|row| row[3] == "0A" && open.contains(&format!("socket:[{}]", row[9]).into()));
    let mut addresses: Vec<_> = listening.map(|row| row[1].to_owned()).collect();
    // A table that changes while it is read can repeat a row.
    addresses.sort();
    addresses.dedup();
    addresses
}
