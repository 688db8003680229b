//! Which Machine has which Host.
//!
//! A claim is a field of the Host. It is written by compare-and-swap and always read from the API
//! server, so no two Machines get one Host. A restore brings the claims back with the Hosts.

use kube::{
    Api, ResourceExt,
    api::{ListParams, Patch, PatchParams},
};
use serde_json::json;
use slipway_api::{v1beta1::Host, well_known::annotation};
use slipway_core::{LabelSelector, Path, has_marker, names::check_subdomain};
use slipway_operator::Key;
use slipway_provider::{Error, MachineRequest};

/// Claims and releases Hosts for one Machine.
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

    /// The provider ID of this Machine on a Host. It names both, so that a Node that the Host's
    /// previous Machine left behind is not taken for this one's.
    pub(crate) fn provider_id(&self, host: &str) -> String {
        self.request
            .provider_id(&format!("ssh://{}/{host}", self.machine.namespace()))
    }

    /// The Host that the Machine has claimed.
    pub(crate) async fn current(&self) -> Result<Option<Host>, Error> {
        let hosts = self.hosts.list(&ListParams::default()).await?;
        Ok(hosts.into_iter().find(|host| self.is_ours(host)))
    }

    fn is_ours(&self, host: &Host) -> bool {
        host.spec.claimed_by() == Some(self.machine.name())
            && !has_marker(host, annotation::STRANDED)
    }

    /// Claims the Host that the Machine's provider ID names, if it is free. A restore may bring the
    /// Host back later than the Machine, or without its claim.
    pub(crate) async fn reclaim(&self, provider_id: &str) -> Result<Option<Host>, Error> {
        let Some(name) = self.host_name_in(provider_id) else {
            return Ok(None);
        };
        let Some(host) = self.hosts.get_opt(name).await? else {
            return Err(Error::retryable(format!("its Host {name} does not exist")));
        };
        if is_moving(&host) {
            return Err(Error::retryable(format!("its Host {name} is being moved")));
        }
        if host.spec.claimed_by().is_some() {
            return Ok(None);
        }
        Ok(Some(self.claim(&host).await?))
    }

    /// The name of the Host in `ssh://NAMESPACE/HOST/MACHINE`, if that is an ID of this Machine.
    fn host_name_in<'id>(&self, provider_id: &'id str) -> Option<&'id str> {
        let name = provider_id.split('/').nth(3)?;
        let is_valid_name = check_subdomain(Path::default(), name).is_none();
        (is_valid_name && self.provider_id(name) == provider_id).then_some(name)
    }

    /// The free Hosts of the Machine's namespace that the selector matches.
    pub(crate) async fn free_hosts(&self, selector: &LabelSelector) -> Result<Vec<Host>, Error> {
        free_hosts(&self.hosts, selector).await
    }

    /// Claims the first of these Hosts that is still free.
    pub(crate) async fn claim_one_of(&self, hosts: Vec<Host>) -> Result<Option<Host>, Error> {
        for host in hosts {
            match self.claim(&host).await {
                Ok(claimed) => return Ok(Some(claimed)),
                Err(kube::Error::Api(status)) if status.is_conflict() || status.is_not_found() => {
                    // Another manager may have just claimed it for this same Machine.
                    if let Some(current) = self.hosts.get_opt(&host.name_any()).await?
                        && self.is_ours(&current)
                    {
                        return Ok(Some(current));
                    }
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(None)
    }

    /// Frees a Host whose server has been reset.
    pub(crate) async fn release(&self, host: &Host) -> Result<(), Error> {
        self.patch(host, "", None).await?;
        Ok(())
    }

    /// Gives up a Host whose server has not been reset.
    ///
    /// The claim stays, so that no Machine joins on top of what is left on the server. The
    /// annotation keeps even a new Machine of the same name from using that claim.
    pub(crate) async fn mark_stranded(&self, host: &Host) -> Result<(), Error> {
        self.patch(host, self.machine.name(), Some("")).await?;
        Ok(())
    }

    async fn claim(&self, host: &Host) -> kube::Result<Host> {
        self.patch(host, self.machine.name(), None).await
    }

    /// Sets the claim, and sets or removes the annotation. It fails if the Host has changed.
    async fn patch(
        &self,
        host: &Host,
        claimed_by: &str,
        stranded: Option<&str>,
    ) -> kube::Result<Host> {
        let patch = Patch::Merge(json!({
            "metadata": {
                "resourceVersion": host.resource_version(),
                "annotations": {annotation::STRANDED: stranded},
            },
            "spec": {"claimedBy": claimed_by},
        }));
        let params = PatchParams {
            field_manager: Some("slipway-ssh".to_owned()),
            ..PatchParams::default()
        };
        self.hosts.patch(&host.name_any(), &params, &patch).await
    }
}

pub(crate) async fn free_hosts(
    api: &Api<Host>,
    selector: &LabelSelector,
) -> Result<Vec<Host>, Error> {
    let mut hosts = api.list(&ListParams::default()).await?.items;
    hosts.retain(|host| is_free(host) && selector.matches(host.labels()));
    Ok(hosts)
}

/// Such a Host is another manager's, and loses its claim here just before it is removed.
fn is_moving(host: &Host) -> bool {
    host.annotations().contains_key(annotation::MOVING)
}

fn is_free(host: &Host) -> bool {
    host.spec.claimed_by().is_none()
        && !has_marker(host, annotation::PAUSED)
        && !is_moving(host)
        && host.metadata.deletion_timestamp.is_none()
}
