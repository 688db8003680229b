//! Gathers what goes into a Machine's user data.

use super::{
    cloud_config::{Contents, File, PROVIDER_ID},
    cluster_info::ClusterInfo,
    join::{Join, check_machine, node_name, parse_version},
    script::script,
    token,
};
use crate::{Error, MachineRequest, redaction::Redaction};
use semver::Version;
use slipway_api::v1beta1::{Bootstrap, BootstrapCommand, BootstrapFile, SecretValue};
use slipway_core::Path;
use slipway_operator::{Key, tls::has_ca_key};

/// The user data of one Machine. It holds secrets, so it has no `Debug`.
pub(crate) struct UserData {
    pub(crate) text: String,
    pub(crate) redaction: Redaction,
}

impl UserData {
    /// Makes the Machine's user data, and its bootstrap token if it has none. Calling this again
    /// gives the same text, which a cloud's idempotent create needs.
    pub(crate) async fn new(request: MachineRequest<'_>, id_template: &str) -> Result<Self, Error> {
        let machine = request.machine;
        let none = Bootstrap::default();
        let bootstrap = machine.spec.bootstrap().unwrap_or(&none);
        if let Some(why) = check_machine(machine) {
            return Err(Error::invalid(why));
        }
        if let Some(fault) = bootstrap.check(&Path::new("spec.bootstrap")).first() {
            return Err(Error::invalid(fault));
        }

        let workload = request.workload()?;
        let name = node_name(machine);
        if workload.nodes().get(&Key::new("", &name)).is_some() {
            return Err(Error::retryable(format!(
                "another server is the Node {name}"
            )));
        }

        let mut reader = Reader {
            request,
            redaction: Redaction::default(),
            bytes: 0,
        };
        let contents = reader.contents(bootstrap).await?;
        let cluster = ClusterInfo::read(workload.client()).await?;
        refuse_ca_keys(&contents, &cluster)?;

        let version = machine.spec.version.as_deref().and_then(parse_version);
        let kubeadm = match &version {
            Some(version) => Some(version.clone()),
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
        let configuration = join.configuration(kubeadm.as_ref());
        let version = version.as_ref().map(Version::to_string).unwrap_or_default();
        let text = contents.render(&configuration, id_template, &version);

        let mut redaction = reader.redaction;
        redaction.add(token.as_bytes());
        redaction.add_encoded(configuration.to_string().as_bytes());
        redaction.add_encoded(text.as_bytes());
        Ok(Self { text, redaction })
    }
}

fn refuse_ca_keys(contents: &Contents, cluster: &ClusterInfo) -> Result<(), Error> {
    let text = contents.concatenated();
    if has_ca_key(&text, &cluster.ca_bundle) || has_ca_key(&text, &text) {
        let message = "spec.bootstrap has a CA's private key, which user data must never hold";
        return Err(Error::retryable(message));
    }
    Ok(())
}

/// Reads files and commands, and notes the secrets among them.
struct Reader<'a> {
    request: MachineRequest<'a>,
    redaction: Redaction,
    bytes: usize,
}

impl Reader<'_> {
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
        let machine = &self.request.machine.metadata;
        let mut data = self.request.secrets()?.export(machine, name).await?;
        let value = data
            .remove(key)
            .ok_or_else(|| Error::retryable(format!("the Secret {name:?} has no key {key:?}")))?;
        self.redaction.add(&value.0);
        Ok(value.0)
    }
}
