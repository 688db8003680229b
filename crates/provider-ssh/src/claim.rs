//! Which Machine has which Host.
//!
//! A claim is a field of the Host, written by compare-and-swap and always read from the server. So no two Machines get
//! one Host, and a restore brings claims back with the Hosts.

use kube::{
    Api, ResourceExt,
    api::{ListParams, Patch, PatchParams},
};
use serde_json::json;
use slipway_api::{v1beta1::Host, well_known::annotation};
use slipway_core::{LabelSelector, has_marker, names::check_subdomain};
use slipway_operator::Key;
use slipway_provider::{Error, MachineRequest};

pub(crate) struct Claims<'a> {
    hosts: Api<Host>,
    request: MachineRequest<'a>,
    machine: Key,
}

impl<'a> Claims<'a> {
    pub(crate) fn of(request: MachineRequest<'a>) -> Result<Self, Error> {
        let machine = request.key();
        Ok(Self {
            hosts: Api::namespaced(request.management()?.clone(), machine.namespace()),
            request,
            machine,
        })
    }

    /// It names the Machine too, so that the Node of a Host's last Machine is not taken for its next one's.
    pub(crate) fn provider_id(&self, host: &str) -> String {
        self.request
            .provider_id(&format!("ssh://{}/{host}", self.machine.namespace()))
    }

    pub(crate) async fn held(&self) -> Result<Option<Host>, Error> {
        let hosts = self.hosts.list(&ListParams::default()).await?;
        Ok(hosts.into_iter().find(|host| self.is_ours(host)))
    }

    fn is_ours(&self, host: &Host) -> bool {
        host.spec.claimed_by() == Some(self.machine.name())
            && !has_marker(host, annotation::STRANDED)
    }

    /// Takes back the Host that a provider ID of this Machine names. A restore may bring it late, or without its claim.
    pub(crate) async fn regain(&self, provider_id: &str) -> Result<Option<Host>, Error> {
        let named = provider_id
            .split('/')
            .nth(3)
            .filter(|host| self.provider_id(host) == provider_id);
        let Some(name) = named.filter(|it| check_subdomain(Default::default(), it).is_none())
        else {
            return Ok(None);
        };
        let host = self
            .hosts
            .get_opt(name)
            .await?
            .ok_or_else(|| Error::retryable(format!("its Host {name} does not exist")))?;
        if host.spec.claimed_by().is_some() {
            Ok(None)
        } else {
            Ok(Some(self.write(&host, self.machine.name()).await?))
        }
    }

    pub(crate) async fn take_one(&self, selector: &LabelSelector) -> Result<Option<Host>, Error> {
        let is_free = |host: &Host| {
            let is_set_aside =
                has_marker(host, annotation::PAUSED) || host.metadata.deletion_timestamp.is_some();
            host.spec.claimed_by().is_none() && !is_set_aside && selector.matches(host.labels())
        };
        for host in self
            .hosts
            .list(&ListParams::default())
            .await?
            .into_iter()
            .filter(is_free)
        {
            match self.write(&host, self.machine.name()).await {
                Err(kube::Error::Api(status)) if status.is_conflict() || status.is_not_found() => {
                    // The rival may have been another manager, at work on this same Machine.
                    if let Some(ours) = self
                        .hosts
                        .get_opt(&host.name_any())
                        .await?
                        .filter(|it| self.is_ours(it))
                    {
                        return Ok(Some(ours));
                    }
                }
                claimed => return Ok(Some(claimed?)),
            }
        }
        Ok(None)
    }

    pub(crate) async fn free(&self, host: &Host) -> Result<(), Error> {
        Ok(self.write(host, "").await.map(drop)?)
    }

    /// The claim stays, so that nothing joins over what is on the server, and not even a Machine of the same name has it.
    pub(crate) async fn set_aside(&self, host: &Host) -> Result<(), Error> {
        Ok(self
            .patch(host, self.machine.name(), Some(""))
            .await
            .map(drop)?)
    }

    async fn write(&self, host: &Host, machine: &str) -> kube::Result<Host> {
        self.patch(host, machine, None).await
    }

    async fn patch(
        &self,
        host: &Host,
        machine: &str,
        stranded: Option<&str>,
    ) -> kube::Result<Host> {
        let metadata = json!({"resourceVersion": host.resource_version(), "annotations": {annotation::STRANDED: stranded}});
        let params = PatchParams {
            field_manager: Some("slipway-ssh".to_owned()),
            ..PatchParams::default()
        };
        self.hosts
            .patch(
                &host.name_any(),
                &params,
                &Patch::Merge(json!({"metadata": metadata, "spec": {"claimedBy": machine}})),
            )
            .await
    }
}
