//! Links the functions that a manager runs next to each other, in the order of `link-order.txt`.
//!
//! Linux maps a program at least 64 KiB at a time, so scattered functions would keep most of it in memory.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
};

const ORDER: &str = "link-order.txt";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={ORDER}");
    if setting("PROFILE") != "release" || setting("CARGO_CFG_TARGET_OS") != "linux" {
        return Ok(());
    }
    let order = fs::read_to_string(ORDER)?;
    let names = order.lines().filter(|line| !line.starts_with('#'));
    let sections = String::from_iter(names.map(|name| format!("*(.text.{name}* .text.unlikely.{name}*)\n")));
    let script = PathBuf::from(setting("OUT_DIR")).join("order.ld");
    fs::write(&script, format!("SECTIONS {{ .text.manager : {{\n*(.text)\n{sections}}} }} INSERT BEFORE .text;\n"))?;
    if links_with(&script)? {
        println!("cargo::rustc-link-arg-bin=slipway=-T{}", script.display());
    } else {
        println!("cargo::warning=this linker cannot order functions, so a manager will use about 6 MiB more");
    }
    Ok(())
}

/// LLD and GNU ld read such a script. Others, such as mold, may not.
fn links_with(script: &Path) -> io::Result<bool> {
    let source = script.with_file_name("trial.rs");
    fs::write(&source, "fn main() {}")?;
    let mut rustc = Command::new(setting("RUSTC"));
    rustc.arg(source).args(["--target", &setting("TARGET"), "--out-dir", &setting("OUT_DIR")]);
    rustc.args(setting("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Ok(rustc.arg(format!("-Clink-arg=-T{}", script.display())).output()?.status.success())
}

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
