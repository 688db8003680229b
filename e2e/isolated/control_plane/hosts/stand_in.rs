//! The programs in a host's `bin`. Those with work to do pass their arguments to the test.

use super::{Host, Rack, kubeadm};
use crate::harness::*;
use anyhow::{Result, bail};
use std::{process::Command, sync::Arc};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    task::JoinSet,
};

/// It sends its name and its arguments on one line, and gets an exit code and its output. It ends
/// when the connection does, and so cannot outlive the test.
const CALLER: &str = r#"#!/usr/bin/env bash
[ "$1" != version ] || exec echo "v$(cat "$SLIPWAY_ROOT/version")"
exec 3<> "/dev/tcp/$(cat "$SLIPWAY_ROOT/stand-in")" || exit
(IFS=$'\t' && printf '%s\t%s\n' "${0##*/}" "$*" >&3)
read -r code <&3 || exit
cat <&3
exit "$code"
"#;

const KUBELET: &str = r#"#!/bin/sh
echo "Kubernetes v$(cat "$SLIPWAY_ROOT/version")"
"#;

const CLOUD_INIT: &str = r#"#!/bin/sh
cat "$SLIPWAY_ROOT/provider-id"
"#;

pub async fn start(rack: &Arc<Rack>, host: &Arc<Host>) {
    let listener = host.listen(0).await;
    let port = listener.local_addr().unwrap().port();
    std::fs::write(host.file("stand-in"), format!("{}/{port}", host.address)).unwrap();
    for (program, script) in [
        ("kubeadm", CALLER),
        ("systemctl", CALLER),
        ("kubelet", KUBELET),
        ("cloud-init", CLOUD_INIT),
    ] {
        write_program(host, program, script).await;
    }

    let callee = (rack.clone(), host.clone());
    rack.spawn(async move {
        let mut calls = JoinSet::new();
        while let Ok((stream, _)) = listener.accept().await {
            let (rack, host) = callee.clone();
            calls.spawn(answer(rack, host, stream));
        }
    });
}

/// Another process writes the file. A script that this one had open while another test forked could
/// not be run.
async fn write_program(host: &Host, name: &str, script: &str) {
    let mut command = Command::new("sh");
    command.args(["-c", r#"cat > "$0" && chmod 755 "$0""#]);
    command.arg(host.file("bin").join(name));
    run_with_input(command, script).await.ok();
}

async fn answer(rack: Arc<Rack>, host: Arc<Host>, mut stream: TcpStream) -> Result<()> {
    let mut power_cuts = host.power_cuts.subscribe();
    let (reader, mut writer) = stream.split();
    let mut reader = BufReader::new(reader);
    let mut line = String::new();
    reader.read_line(&mut line).await?;
    let words: Vec<&str> = line.trim_end().split('\t').collect();

    let outcome = tokio::select! {
        outcome = execute(&rack, &host, &words) => outcome,
        // The caller was killed.
        _ = reader.read_u8() => return Ok(()),
        _ = power_cuts.changed() => return Ok(()),
    };
    let reply = match outcome {
        Ok(()) => "0\n".to_owned(),
        Err(error) => {
            eprintln!("{}: {}: {error:#}", host.name, words.join(" "));
            format!("1\nerror: {error:#}\n")
        }
    };
    Ok(writer.write_all(reply.as_bytes()).await?)
}

async fn execute(rack: &Rack, host: &Host, words: &[&str]) -> Result<()> {
    match words {
        ["kubeadm", arguments @ ..] => kubeadm::run(rack, host, arguments).await?,
        ["systemctl", "daemon-reload"] => {}
        ["systemctl", "restart", "kubelet"] => {
            host.state().kubelet_version = host.installed_version();
        }
        _ => bail!("the stand-in does not know this command"),
    }
    Ok(())
}
