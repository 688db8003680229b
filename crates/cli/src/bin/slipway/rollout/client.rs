//! The deployment that a rollout command names, and the requests about it.

use crate::{lists, poll::status_code, scope};
use anyhow::{Context, ensure};
use kube::{
    Api, Client, Resource,
    api::{Patch, PatchParams},
    core::{Request, Status},
};
use serde::de::IgnoredAny;
use serde_json::Value;
use slipway::{
    overview::Kind,
    rollout::{self, Edit, History},
};
use slipway_api::{
    v1alpha1,
    v1beta1::{Machine, MachineDeployment, MachineSet},
};
use slipway_apply::{JsonRequest, RequestError, RestClient};
use slipway_framework::commands::{
    connection::Connection,
    output::{self, usage},
};
use std::fmt;

const FIELD_MANAGER: &str = "slipway-rollout";
/// How often to try an edit that meets conflicts. The controller's status writes cause conflicts
/// too, and they are frequent during a rollout.
const MAX_ATTEMPTS: usize = 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The MachineDeployment, as NAME, md/NAME or md NAME.
    #[arg(value_name = "NAME", num_args = 1..=2, required = true)]
    words: Vec<String>,
    /// Its namespace, instead of the context's.
    #[arg(short, long, value_name = "NAME", value_parser = scope::parse_name)]
    namespace: Option<String>,
}

/// Reads and patches one MachineDeployment. It displays as messages name the deployment.
pub(super) struct DeploymentClient {
    client: Client,
    namespace: String,
    name: String,
}

impl Args {
    pub(super) fn connect(self, connection: &Connection) -> anyhow::Result<DeploymentClient> {
        let target = scope::parse_target(&self.words.join("/")).map_err(usage)?;
        if let Some(kind) = target.kind
            && kind != Kind::MachineDeployment
        {
            return Err(usage(format_args!(
                "a {kind} has no rollout; name a MachineDeployment"
            )));
        }

        let client = connection.client()?;
        let namespace = self
            .namespace
            .unwrap_or_else(|| client.default_namespace().to_owned());
        Ok(DeploymentClient {
            client,
            namespace,
            name: target.name,
        })
    }
}

impl fmt::Display for DeploymentClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "machinedeployment {:?}", self.name)
    }
}

impl DeploymentClient {
    /// The deployment's name in the form that kubectl prints after a change.
    pub(super) fn reference(&self) -> String {
        format!(
            "machinedeployment.{}/{}",
            MachineDeployment::group(&()),
            self.name
        )
    }

    /// Completes a rollout's error with the deployment's name.
    pub(super) fn error(&self, error: rollout::Error) -> anyhow::Error {
        anyhow::anyhow!("{self} {error}")
    }

    pub(super) async fn get_opt(&self) -> anyhow::Result<Option<MachineDeployment>> {
        let api = Api::namespaced(self.client.clone(), &self.namespace);
        api.get_opt(&self.name)
            .await
            .with_context(|| format!("cannot read {self}"))
    }

    /// As [`get_opt`](Self::get_opt), with what another controller leaves out of the status.
    pub(super) async fn observe(&self) -> anyhow::Result<Option<MachineDeployment>> {
        let Some(mut deployment) = self.get_opt().await? else {
            return Ok(None);
        };
        if rollout::is_rolled_out_elsewhere(&deployment) {
            let listed = lists::list::<Machine>(&self.client, Some(&self.namespace)).await?;
            let machines: Vec<Machine> = listed
                .iter()
                .filter_map(|json| serde_json::from_str(json.get()).ok())
                .collect();
            rollout::complete_deployment(&mut deployment, &machines);
        }
        Ok(Some(deployment))
    }

    pub(super) fn not_found(&self) -> String {
        format!("{self} not found in namespace {:?}", self.namespace)
    }

    pub(super) async fn get(&self) -> anyhow::Result<MachineDeployment> {
        self.get_opt().await?.with_context(|| self.not_found())
    }

    pub(super) async fn history(&self, deployment: &MachineDeployment) -> anyhow::Result<History> {
        let mut sets = Vec::new();
        for json in lists::list::<MachineSet>(&self.client, Some(&self.namespace)).await? {
            match rollout::decode_set(&json) {
                Ok(set) => sets.push(set),
                Err(error) => warn(&format!("skipped {error}")),
            }
        }
        Ok(History::new(deployment, sets))
    }

    /// Plans an edit from `seen` and sends it. After a conflict it plans again from the newer
    /// state. Returns false if `plan` finds nothing to change.
    pub(super) async fn edit(
        &self,
        mut seen: MachineDeployment,
        dry_run: bool,
        plan: impl Fn(&MachineDeployment) -> Result<Option<Edit>, rollout::Error>,
    ) -> anyhow::Result<bool> {
        for _ in 0..MAX_ATTEMPTS {
            let Some(edit) = plan(&seen).map_err(|error| self.error(error))? else {
                return Ok(false);
            };
            match self.send(&edit, dry_run).await {
                Ok(()) => return Ok(true),
                Err(error) if status_code(&error) == Some(409) => {}
                Err(error) => return Err(error),
            }

            let newer = self.get().await?;
            ensure!(
                edit.can_retry(&seen, &newer),
                "{self} was edited meanwhile; look at it and try again"
            );
            seen = newer;
        }
        anyhow::bail!("{self} keeps changing; try again")
    }

    /// Sends the edit at v1beta1, and falls back to v1alpha1 if that is refused as invalid.
    async fn send(&self, edit: &Edit, dry_run: bool) -> anyhow::Result<()> {
        let result = self.patch::<MachineDeployment>(&edit.patch, dry_run).await;
        if let Err(error) = &result
            && status_code(error) == Some(422)
            && let Some(patch) = &edit.v1alpha1_patch
        {
            return self
                .patch::<v1alpha1::MachineDeployment>(patch, dry_run)
                .await;
        }
        result
    }

    /// Sends a patch and prints the server's warnings, which `Api::patch` would drop.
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
        let url = K::url_path(&(), Some(&self.namespace));
        let encoded = Request::new(url).patch(&self.name, &params, patch)?;
        let url = encoded.uri().to_string();
        let body: Value = serde_json::from_slice(encoded.body())?;
        let request = JsonRequest {
            content_type: encoded.headers()["content-type"].to_str()?,
            body: &body,
            ..JsonRequest::new(encoded.method().clone(), &url)
        };

        let reply = RestClient::new(self.client.clone())
            .request::<IgnoredAny>(&request)
            .await
            .map_err(as_kube_error)?;
        for warning in &reply.warnings {
            warn(warning);
        }
        Ok(())
    }
}

/// Gives a failed patch the error that kube's own calls have, which [`status_code`] can read.
fn as_kube_error(error: RequestError) -> anyhow::Error {
    match error {
        RequestError::Refused { code, status, .. } => {
            let status = match status {
                Some(status) => *status,
                None => Status::failure(&code.to_string(), ""),
            };
            kube::Error::Api(status.with_code(code.as_u16()).boxed()).into()
        }
        RequestError::Transport(error) => (*error).into(),
        other => other.into(),
    }
}

pub(super) fn warn(text: &str) {
    output::progress(format_args!("warning: {}", output::plain(text)));
}
