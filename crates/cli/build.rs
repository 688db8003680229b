//! Links a release build so that a manager keeps little of it in memory.
//!
//! Linux maps a program at least 64 KiB at a time, so the functions that a manager runs go next to each other, in the
//! order of `link-order.txt`. The relocations, which are all read at the start, are packed.

use std::{env, fs, io, path::PathBuf, process::Command};

const ORDER: &str = "link-order.txt";
const PACK_RELOCATIONS: &str = "-Wl,-z,pack-relative-relocs";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={ORDER}");
    if setting("PROFILE") != "release" || setting("CARGO_CFG_TARGET_OS") != "linux" {
        return Ok(());
    }
    let order = fs::read_to_string(ORDER)?;
    let names = order.lines().filter(|line| !line.starts_with('#'));
    let sections =
        String::from_iter(names.map(|name| format!("*(.text.{name}* .text.unlikely.{name}*)\n")));
    let script = output("order.ld");
    fs::write(
        &script,
        format!("SECTIONS {{ .text.manager : {{\n*(.text)\n{sections}}} }} INSERT BEFORE .text;\n"),
    )?;
    // LLD and GNU ld read such a script. Others, such as mold, may not.
    let ordered = format!("-T{}", script.display());
    if links_with(&ordered)? {
        println!("cargo::rustc-link-arg-bin=slipway={ordered}");
    } else {
        println!(
            "cargo::warning=this linker cannot order functions, so a manager will use about 6 MiB more"
        );
    }
    // Only running it shows that the C library can unpack them. glibc can from 2.36.
    let runs = || {
        Command::new(output("trial"))
            .output()
            .is_ok_and(|run| run.status.success())
    };
    if setting("HOST") == setting("TARGET") && links_with(PACK_RELOCATIONS)? && runs() {
        println!("cargo::rustc-link-arg-bin=slipway={PACK_RELOCATIONS}");
    }
    Ok(())
}

fn links_with(argument: &str) -> io::Result<bool> {
    let source = output("trial.rs");
    fs::write(&source, "fn main() {}")?;
    let mut rustc = Command::new(setting("RUSTC"));
    rustc.arg(source).args([
        "--target",
        &setting("TARGET"),
        "--out-dir",
        &setting("OUT_DIR"),
    ]);
    rustc.args(setting("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Ok(rustc
        .arg(format!("-Clink-arg={argument}"))
        .output()?
        .status
        .success())
}

fn output(name: &str) -> PathBuf {
    PathBuf::from(setting("OUT_DIR")).join(name)
}

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
