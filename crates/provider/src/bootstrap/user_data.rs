//! Gathers what goes into a Machine's user data.

use super::{
    cloud_config::{Contents, File, PROVIDER_ID},
    cluster_info::ClusterInfo,
    hand_over::HandOver,
    join::Join,
    preconditions::{check_machine, node_name, parse_version},
    script::script,
    token,
};
use crate::{Error, MachineRequest, SecretData, ca_keys::has_ca_key, redaction::Redaction};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use semver::Version;
use slipway_api::{
    records::control_plane_of,
    v1beta1::{Bootstrap, BootstrapCommand, BootstrapFile, SecretValue},
};
use slipway_core::{Opaque, Path};
use slipway_operator::Key;
use std::collections::HashMap;

/// The user data of one Machine. It holds secrets, so it has no `Debug`.
pub(crate) struct UserData {
    pub(crate) text: String,
    pub(crate) redaction: Redaction,
}

impl UserData {
    /// Makes the Machine's user data, and its bootstrap token if it has none. Calling this again
    /// gives the same text, which a cloud's idempotent create needs.
    pub(crate) async fn issue(
        request: MachineRequest<'_>,
        config: &Opaque,
        id_template: &str,
    ) -> Result<Self, Error> {
        let machine = request.machine;
        let none = Bootstrap::default();
        let bootstrap = machine.spec.bootstrap().unwrap_or(&none);
        if let Some(why) = check_machine(machine) {
            return Err(Error::invalid(why));
        }
        if let Some(fault) = bootstrap.check(&Path::new("spec.bootstrap")).first() {
            return Err(Error::invalid(fault));
        }

        let mut sources = Sources {
            request,
            redaction: Redaction::default(),
            secrets: HashMap::new(),
            bytes: 0,
        };
        let contents = sources.contents(bootstrap).await?;
        let mut redaction = sources.redaction;

        let version = machine.spec.version.as_deref().and_then(parse_version);
        let inputs = match control_plane_of(machine) {
            Some(cluster) => {
                member_inputs(request, cluster, config, &contents, &mut redaction).await?
            }
            None => {
                let configuration =
                    join_configuration(request, bootstrap, &contents, &mut redaction).await?;
                vec![
                    ("kubeadm.in", configuration),
                    ("provider-id", id_template.to_owned()),
                ]
            }
        };

        let version = version.as_ref().map(Version::to_string).unwrap_or_default();
        let text = contents.render(&inputs, &version);
        redaction.add_encoded(text.as_bytes());
        Ok(Self { text, redaction })
    }
}

/// A worker's JoinConfiguration, with a placeholder for its provider ID.
async fn join_configuration(
    request: MachineRequest<'_>,
    bootstrap: &Bootstrap,
    contents: &Contents,
    redaction: &mut Redaction,
) -> Result<String, Error> {
    let machine = request.machine;
    let workload = request.workload()?;
    let name = node_name(machine);
    if workload.nodes().get(&Key::new("", &name)).is_some() {
        return Err(Error::retryable(format!(
            "another server is the Node {name}"
        )));
    }
    let cluster = ClusterInfo::read(workload.client()).await?;
    refuse_ca_keys(contents, &cluster.ca_bundle)?;

    let kubeadm = match machine.spec.version.as_deref().and_then(parse_version) {
        Some(version) => Some(version),
        None => parse_version(&workload.client().apiserver_version().await?.git_version),
    };
    let token = token::ensure(workload.client(), &request.key()).await?;
    let join = Join {
        machine,
        provider_id: PROVIDER_ID,
        settings: &bootstrap.join,
        cluster: &cluster,
        token: &token,
    };
    let configuration = join.configuration(kubeadm.as_ref()).to_string();
    redaction.add(token.as_bytes());
    redaction.add_encoded(configuration.as_bytes());
    Ok(configuration)
}

/// A member of a ControlPlane gets only what it needs to wait for its hand-over.
async fn member_inputs(
    request: MachineRequest<'_>,
    cluster: &str,
    config: &Opaque,
    contents: &Contents,
    redaction: &mut Redaction,
) -> Result<Vec<(&'static str, String)>, Error> {
    let machine = request.key();
    let name = format!("{cluster}-ca");
    let secrets = Api::<Secret>::namespaced(request.management()?.clone(), machine.namespace());
    let data = secrets.get_opt(&name).await?.and_then(|secret| secret.data);
    let data = data.unwrap_or_default();
    let (Some(certificate), Some(key)) = (data.get("tls.crt"), data.get("tls.key")) else {
        return Err(Error::retryable(format!("the Secret {name} is missing")));
    };
    refuse_ca_keys(contents, &certificate.0)?;

    let files = HandOver::new(&key.0, &machine, config, request.machine.spec.bootstrap())?.files();
    for (_, text) in &files {
        redaction.add_encoded(text.as_bytes());
    }
    Ok(files)
}

fn refuse_ca_keys(contents: &Contents, ca_bundle: &[u8]) -> Result<(), Error> {
    let text = contents.concatenated();
    if has_ca_key(&text, ca_bundle) || has_ca_key(&text, &text) {
        let message = "spec.bootstrap has a CA's private key, which user data must never hold";
        return Err(Error::retryable(message));
    }
    Ok(())
}

/// Reads files and commands, and notes the secrets among them.
struct Sources<'a> {
    request: MachineRequest<'a>,
    redaction: Redaction,
    /// Each Secret is read once, however many values are taken from it.
    secrets: HashMap<String, SecretData>,
    bytes: usize,
}

impl Sources<'_> {
    async fn contents(&mut self, bootstrap: &Bootstrap) -> Result<Contents, Error> {
        let mut contents = Contents::default();
        for file in &bootstrap.files {
            contents.files.push(self.file(file).await?);
        }
        for command in &bootstrap.pre_join_commands {
            contents.pre_join.push(self.command(command).await?);
        }
        for command in &bootstrap.post_join_commands {
            contents.post_join.push(self.command(command).await?);
        }
        Ok(contents)
    }

    async fn file(&mut self, file: &BootstrapFile) -> Result<File, Error> {
        let default_mode = if file.secret_ref.is_some() {
            "0600"
        } else {
            "0644"
        };
        let mode = file.permissions.as_deref().filter(|mode| !mode.is_empty());
        Ok(File {
            path: file.path.clone(),
            content: self.read(&file.content, &file.secret_ref).await?,
            owner: file.owner.clone().filter(|owner| !owner.is_empty()),
            mode: mode.unwrap_or(default_mode).to_owned(),
        })
    }

    async fn command(&mut self, command: &BootstrapCommand) -> Result<String, Error> {
        let bytes = self.read(&command.run, &command.secret_ref).await?;
        let text = str::from_utf8(&bytes)
            .map_err(|_| Error::retryable("a command from a Secret is not UTF-8 text"))?;
        let script = script(text);
        if command.secret_ref.is_some() {
            self.redaction.add_encoded(script.as_bytes());
        }
        Ok(script)
    }

    async fn read(
        &mut self,
        inline: &Option<String>,
        secret: &Option<SecretValue>,
    ) -> Result<Vec<u8>, Error> {
        let bytes = match secret {
            Some(secret) => self.read_secret(secret).await?,
            None => inline.clone().unwrap_or_default().into_bytes(),
        };
        self.bytes += bytes.len();
        if self.bytes > Bootstrap::MAX_BYTES {
            let limit = Bootstrap::MAX_BYTES / 1024;
            let message = format!("spec.bootstrap has over {limit} KiB of files and commands");
            return Err(Error::retryable(message));
        }
        Ok(bytes)
    }

    async fn read_secret(&mut self, secret: &SecretValue) -> Result<Vec<u8>, Error> {
        let SecretValue { name, key, .. } = secret;
        if !self.secrets.contains_key(name) {
            let secret = Key::new(self.request.key().namespace(), name);
            let data = self.request.secrets()?.export_once(&secret).await?;
            self.secrets.insert(name.clone(), data);
        }
        let value = self
            .secrets
            .get(name)
            .and_then(|data| data.get(key))
            .ok_or_else(|| Error::retryable(format!("the Secret {name:?} has no key {key:?}")))?;
        self.redaction.add(&value.0);
        Ok(value.0.clone())
    }
}
