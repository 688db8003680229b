//! The command line's version, help, shell completion and use as a kubectl plugin.

use crate::harness::*;
use std::path::Path;

#[tokio::test]
async fn it_tells_its_version_shows_examples_and_obeys_no_color() {
    assert_eq!(
        run(slipway(&["--version"])).await.ok(),
        format!("slipway {}\n", env!("CARGO_PKG_VERSION"))
    );
    assert!(
        run(slipway(&["status", "--help"]))
            .await
            .ok()
            .contains("Examples:\n  slipway status\n")
    );
    for (no_color, is_coloured) in [("", true), ("1", false)] {
        let mut help = slipway(&["--help"]);
        help.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color);
        assert_eq!(run(help).await.ok().contains('\x1b'), is_coloured);
    }
}

#[tokio::test]
async fn bash_completes_commands_and_flags() {
    let script = run(slipway(&["completion", "bash"])).await.ok();
    for (words, expected) in [
        ("mig", "migrate"),
        ("rollout un", "undo"),
        ("install --prov", "--providers"),
    ] {
        let ask = format!(
            "COMP_WORDS=(slipway {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _slipway slipway ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[*]}}"
        );
        let completed = run_with_input(
            std::process::Command::new("bash"),
            &format!("{script}\n{ask}"),
        )
        .await
        .ok();
        assert_eq!(completed.trim(), expected);
    }
    run(slipway(&["completion", "cmd"]))
        .await
        .fails(2, "possible values: bash");
}

#[tokio::test]
async fn kubectl_runs_it_as_a_plugin() {
    let space = space().await;
    space
        .create(MACHINE, &object(MACHINE, "seen", json!({})))
        .await
        .ok();
    let plugin = async |args: &[&str]| {
        let mut kubectl = space.site.control_plane.kubectl();
        kubectl.env(
            "PATH",
            Path::new(env!("CARGO_BIN_EXE_kubectl-slipway"))
                .parent()
                .unwrap(),
        );
        kubectl.arg("slipway").args(args);
        run(kubectl).await
    };
    assert!(
        plugin(&["status", "-n", &space.name])
            .await
            .ok()
            .contains("Machine/seen")
    );
    assert!(
        plugin(&["wait", "--help"])
            .await
            .ok()
            .contains("Usage: kubectl slipway wait")
    );
    plugin(&["stats"]).await.fails(2, "unrecognized subcommand");
}
