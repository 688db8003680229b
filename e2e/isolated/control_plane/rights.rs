//! Who may write a ControlPlane.

use super::fixture::{NAME, NEW};
use crate::harness::*;

#[tokio::test]
async fn the_roles_edit_and_admin_can_only_read_the_kind() {
    let space = space().await;
    let spec = json!({"version": NEW, "provider": {"config": {"kind": "SimulatedMachine"}}});
    let manifest = object(CONTROL_PLANE, NAME, spec).to_string();

    for role in ["edit", "admin"] {
        let bind = ["create", "rolebinding", role, "--clusterrole", role];
        let bind = [&bind[..], &["--user", role]].concat();
        space.kubectl(&bind).await.ok();
        let kubectl = async |line: &str| {
            let arguments: Vec<&str> = line.split(' ').chain(["--as", role]).collect();
            space.kubectl_with_input(&arguments, &manifest).await
        };
        eventually("the right to read", async || {
            kubectl("get controlplanes").await.code == 0
        })
        .await;

        for (line, refusal) in [
            ("create --validate=false -f -", "cannot create"),
            ("delete controlplane prod", "cannot delete"),
        ] {
            kubectl(line).await.fails(1, refusal);
        }
        for request in [
            "patch controlplanes",
            "update controlplanes",
            "patch controlplanes --subresource=scale",
            "patch controlplanes --subresource=status",
        ] {
            let answer = kubectl(&format!("auth can-i {request}")).await;
            assert!(answer.stdout.starts_with("no"), "{request}: {answer:?}");
        }
    }
}
