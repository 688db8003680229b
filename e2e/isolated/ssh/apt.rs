//! The manual's `prepareScript`, with the real apt and dpkg, in a root of their own.

use crate::harness::*;
use std::{fs, path::Path, process::Command};

/// Makes an apt repository for each minor version, as Kubernetes publishes them, and a system that
/// has 1.33 installed and held.
const SET_UP: &str = r#"
mkdir -p etc/apt/sources.list.d etc/apt/preferences.d etc/apt/apt.conf.d var/lib/dpkg/updates var/lib/dpkg/info \
  var/lib/apt/lists/partial var/cache/apt/archives/partial var/log/apt
touch var/lib/dpkg/status
for version in 1.32.9 1.33.1 1.33.10 1.34.3; do
  repository="stable:/v${version%.*}/deb"
  mkdir -p "$repository"
  for package in kubelet kubeadm; do
    mkdir -p build/DEBIAN
    printf 'Package: %s\nVersion: %s-1.1\nArchitecture: all\nMaintainer: none\nDescription: none\n' \
      "$package" "$version" > build/DEBIAN/control
    file="$package-$version.deb"
    dpkg-deb --build build "$repository/$file"
    { cat build/DEBIAN/control; echo "Filename: $file"; echo "Size: $(stat -c %s "$repository/$file")"
      echo "SHA256: $(sha256sum < "$repository/$file" | cut -d' ' -f1)"; echo; } >> "$repository/Packages"
  done
done
echo "deb [trusted=yes] file:$PWD/stable:/v1.33/deb/ /" > etc/apt/sources.list.d/kubernetes.list
cat > apt.conf << END
Dir "$PWD/";
Dir::State::status "$PWD/var/lib/dpkg/status";
APT::Sandbox::User "$(id -un)";
DPkg::Options { "--root=$PWD"; "--force-not-root"; "--log=$PWD/dpkg.log"; };
END
apt-get update
apt-get install --yes kubelet kubeadm
apt-mark hold kubelet kubeadm
"#;

async fn shell(root: &Path, script: &str, version: &str) -> String {
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", script])
        .current_dir(root)
        .env("APT_CONFIG", root.join("apt.conf"))
        .env("KUBERNETES_VERSION", version);
    run(shell).await.ok()
}

#[tokio::test]
async fn the_documented_script_moves_held_packages_up_and_down_across_minor_versions() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    let manual = fs::read_to_string(repository().join("docs/ssh.md")).unwrap();
    let example = manual
        .split("```")
        .find_map(|block| block.strip_prefix("yaml"))
        .unwrap();
    let host = slipway_apply::manifest::parse("ssh.md", example.as_bytes())
        .manifests
        .remove(0)
        .object;
    let script = text(&host["spec"]["prepareScript"])
        .replace("/etc/apt", &format!("{}/etc/apt", root.display()));

    shell(root, SET_UP, "").await;
    for version in ["1.34.3", "1.34.3", "1.32.9", "1.33.1"] {
        shell(root, &script, version).await;
        let installed = shell(
            root,
            "dpkg-query --admindir=var/lib/dpkg --show --showformat='${Version} ${Status}\n'",
            "",
        )
        .await;
        assert_eq!(
            installed,
            format!("{version}-1.1 hold ok installed\n").repeat(2)
        );
    }
}
