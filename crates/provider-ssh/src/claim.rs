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
use slipway_core::LabelSelector;
use slipway_operator::Key;
use slipway_provider::{Error, MachineRequest};

pub(crate) struct Claims {
    hosts: Api<Host>,
    machine: Key,
}

impl Claims {
    pub(crate) fn of(request: MachineRequest<'_>) -> Result<Self, Error> {
        let machine = request.key();
        Ok(Self { hosts: Api::namespaced(request.management()?.clone(), machine.namespace()), machine })
    }

    /// It names the Machine too, so that the Node of a Host's last Machine is not taken for its next one's.
    pub(crate) fn provider_id(&self, host: &str) -> String {
        format!("ssh://{}/{host}/{}", self.machine.namespace(), self.machine.name())
    }

    pub(crate) async fn held(&self) -> Result<Option<Host>, Error> {
        let hosts = self.hosts.list(&ListParams::default()).await?;
        Ok(hosts.into_iter().find(|host| host.spec.claimed_by() == Some(self.machine.name())))
    }

    /// The Host that a provider ID of this Machine names, if that Host does not exist.
    pub(crate) async fn missing<'a>(&self, provider_id: &'a str) -> Result<Option<&'a str>, Error> {
        let named = provider_id.split('/').nth(3).filter(|host| self.provider_id(host) == provider_id);
        let Some(host) = named.filter(|it| slipway_core::names::check_subdomain(Default::default(), it).is_none())
        else {
            return Ok(None);
        };
        Ok(self.hosts.get_metadata_opt(host).await?.is_none().then_some(host))
    }

    pub(crate) async fn take_one(&self, selector: &LabelSelector) -> Result<Option<Host>, Error> {
        let is_free = |host: &Host| {
            let is_set_aside =
                host.annotations().contains_key(annotation::PAUSED) || host.metadata.deletion_timestamp.is_some();
            host.spec.claimed_by().is_none() && !is_set_aside && selector.matches(host.labels())
        };
        for host in self.hosts.list(&ListParams::default()).await?.into_iter().filter(is_free) {
            match self.write(&host, self.machine.name()).await {
                Err(kube::Error::Api(status)) if status.is_conflict() || status.is_not_found() => {}
                claimed => return Ok(Some(claimed?)),
            }
        }
        Ok(None)
    }

    pub(crate) async fn free(&self, host: &Host) -> Result<(), Error> {
        Ok(self.write(host, "").await.map(drop)?)
    }

    async fn write(&self, host: &Host, machine: &str) -> kube::Result<Host> {
        let patch = json!({"metadata": {"resourceVersion": host.resource_version()}, "spec": {"claimedBy": machine}});
        let params = PatchParams { field_manager: Some("slipway-ssh".to_owned()), ..PatchParams::default() };
        self.hosts.patch(&host.name_any(), &params, &Patch::Merge(patch)).await
    }
}
