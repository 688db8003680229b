//! The deployment that a rollout command names, and the requests about it.

use crate::{
    connection::Connection,
    lists,
    output::{self, usage},
    poll::status_code,
    scope,
};
use anyhow::{Context, ensure};
use kube::{
    Api, Client, Resource,
    api::{Patch, PatchParams},
    core::{Request, Status},
};
use serde_json::Value;
use slipway_api::{
    v1alpha1,
    v1beta1::{MachineDeployment, MachineSet},
};
use slipway_controllers::{
    overview::{Kind, Target},
    rollout::{self, Edit, History},
};

const FIELD_MANAGER: &str = "slipway-rollout";
/// The controller's status writes also cause conflicts, and in a rollout they come thick and fast.
const MAX_ATTEMPTS: usize = 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The MachineDeployment, as NAME, md/NAME or md NAME.
    #[arg(value_name = "NAME", num_args = 1..=2, required = true)]
    words: Vec<String>,
    /// Its namespace, instead of the context's.
    #[arg(short, long, value_name = "NAME", value_parser = scope::name)]
    namespace: Option<String>,
}

pub(super) struct Deployment {
    client: Client,
    namespace: String,
    name: String,
}

impl Args {
    pub(super) async fn connect(self, connection: &Connection) -> anyhow::Result<Deployment> {
        let Target { kind, name } = scope::target(&self.words.join("/")).map_err(usage)?;
        if let Some(kind) = kind.filter(|kind| *kind != Kind::MachineDeployment) {
            return Err(usage(format_args!(
                "a {kind} has no rollout; name a MachineDeployment"
            )));
        }
        let client = connection.client()?;
        Ok(Deployment {
            namespace: self
                .namespace
                .unwrap_or(client.default_namespace().to_owned()),
            client,
            name,
        })
    }
}

impl std::fmt::Display for Deployment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "machinedeployment {:?}", self.name)
    }
}

impl Deployment {
    /// As kubectl names an object that it has changed.
    pub(super) fn reference(&self) -> String {
        format!(
            "machinedeployment.{}/{}",
            MachineDeployment::group(&()),
            self.name
        )
    }

    pub(super) fn refusal(&self, error: rollout::Error) -> anyhow::Error {
        anyhow::anyhow!("{self} {error}")
    }

    pub(super) async fn find(&self) -> anyhow::Result<Option<MachineDeployment>> {
        let api = Api::namespaced(self.client.clone(), &self.namespace);
        api.get_opt(&self.name)
            .await
            .with_context(|| format!("cannot read {self}"))
    }

    pub(super) fn not_found(&self) -> String {
        format!("{self} not found in namespace {:?}", self.namespace)
    }

    pub(super) async fn get(&self) -> anyhow::Result<MachineDeployment> {
        self.find().await?.with_context(|| self.not_found())
    }

    pub(super) async fn history(&self, deployment: &MachineDeployment) -> anyhow::Result<History> {
        let mut sets = Vec::new();
        for json in lists::list::<MachineSet>(&self.client, Some(&self.namespace)).await? {
            match rollout::read_set(&json) {
                Ok(set) => sets.push(set),
                Err(fault) => output::progress(output::plain(&format!("warning: skipped {fault}"))),
            }
        }
        Ok(History::new(deployment, sets))
    }

    /// Sends the edit that `plan` makes of `seen`, and of a newer state after a conflict. False if it makes none.
    pub(super) async fn edit(
        &self,
        mut seen: MachineDeployment,
        dry_run: bool,
        plan: impl Fn(&MachineDeployment) -> Result<Option<Edit>, rollout::Error>,
    ) -> anyhow::Result<bool> {
        for _ in 0..MAX_ATTEMPTS {
            let Some(edit) = plan(&seen).map_err(|error| self.refusal(error))? else {
                return Ok(false);
            };
            let mut result = self.patch::<MachineDeployment>(&edit.patch, dry_run).await;
            if let (Some(422), Some(patch)) = (
                result.as_ref().err().and_then(status_code),
                &edit.lenient_patch,
            ) {
                result = self
                    .patch::<v1alpha1::MachineDeployment>(patch, dry_run)
                    .await;
            }
            if result.as_ref().err().and_then(status_code) != Some(409) {
                return result.map(|()| true);
            }
            let newer = self.get().await?;
            ensure!(
                edit.outlasts(&seen, &newer),
                "{self} was edited meanwhile; look at it and try again"
            );
            seen = newer;
        }
        anyhow::bail!("{self} keeps changing; try again")
    }

    /// By hand, since kube's own calls drop the server's warnings.
    async fn patch<K: Resource<DynamicType = ()>>(
        &self,
        patch: &Patch<Value>,
        dry_run: bool,
    ) -> anyhow::Result<()> {
        let params = PatchParams {
            dry_run,
            field_manager: Some(FIELD_MANAGER.to_owned()),
            ..PatchParams::default()
        };
        let request = Request::new(K::url_path(&(), Some(&self.namespace)))
            .patch(&self.name, &params, patch)?;
        let (head, body) = self
            .client
            .send(request.map(Into::into))
            .await?
            .into_parts();
        if !head.status.is_success() {
            let status = serde_json::from_slice(&body.collect_bytes().await?);
            let status = status.unwrap_or_else(|_| Status::failure(&head.status.to_string(), ""));
            return Err(kube::Error::Api(status.with_code(head.status.as_u16()).into()).into());
        }
        for header in head.headers.get_all("warning") {
            // The form is `299 - "text"`, with quotes and backslashes escaped as in JSON.
            let header = String::from_utf8_lossy(header.as_bytes());
            let text = header
                .splitn(3, ' ')
                .nth(2)
                .and_then(|quoted| serde_json::from_str::<String>(quoted).ok());
            output::progress(format_args!(
                "warning: {}",
                output::plain(text.as_deref().unwrap_or(&header))
            ));
        }
        Ok(())
    }
}
