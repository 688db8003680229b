//! Puts together what each call sends, and decides what a provider gets to see.

use super::{client::Remote, connection::Response, no_reply::NoReply, reply::Reader};
use crate::{
    ClusterRequest, Description, Error, Infrastructure, MachineRequest, NamespaceRequest, Progress,
    Secrets, Server,
    bootstrap::UserData,
    protocol::{Call, Reply, Request},
    redaction::Redaction,
};
use http::StatusCode;
use kube::{ResourceExt, api::ObjectMeta};
use slipway_api::{
    records::claimant,
    v1beta1::{Cluster, ListedServer, Machine},
};
use slipway_core::Opaque;
use slipway_operator::Writer;
use std::time::Instant;

/// kubectl's copy of a manifest.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A request, and the reader for its reply, which knows the request's secrets.
struct Exchange<'a> {
    remote: &'a Remote,
    request: Request,
    reader: Reader<'a>,
}

impl Exchange<'_> {
    async fn post(&self, call: Call) -> Result<Response, Error> {
        let time_limit = self.remote.spec.timeout();
        let response = self.remote.connection.post(call, &self.request, time_limit);
        let response = response.await;
        if call == Call::CreateMachine && matches!(response, Err(NoReply::Timeout(_))) {
            let now = Instant::now();
            let mut unanswered = self.remote.unanswered_creates.lock();
            unanswered.retain(|_, until| now < *until);
            unanswered.insert(self.request.idempotency_key.clone(), now + 2 * time_limit);
        }
        response.map_err(|cause| self.reader.no_reply(cause))
    }

    /// Makes a call about one object, if this manager still leads.
    async fn send(&self, call: Call, writer: &Writer) -> Result<Reply, Error> {
        writer.require_lease()?;
        self.reader.reply(&self.post(call).await?)
    }

    /// Makes an optional call. `None` if the provider does not have it.
    async fn ask(&self, call: Call) -> Result<Option<Reply>, Error> {
        let response = self.post(call).await?;
        if response.status == StatusCode::NOT_IMPLEMENTED {
            return Ok(None);
        }
        self.reader.reply(&response).map(Some)
    }
}

impl Remote {
    pub(crate) async fn find_server(
        &self,
        config: &Opaque,
        request: MachineRequest<'_>,
    ) -> Result<Option<Server>, Error> {
        let exchange = self.about_machine(config, request).await?;
        let reply = exchange.send(Call::FindMachine, request.writer).await?;
        exchange.reader.found(reply, Reader::server)
    }

    pub(super) async fn create_server(
        &self,
        config: &Opaque,
        request: MachineRequest<'_>,
    ) -> Result<Progress<Server>, Error> {
        let mut exchange = self.about_machine(config, request).await?;
        if let Some(cloud_init) = &self.spec.cloud_init {
            let user_data = UserData::issue(request, config, &cloud_init.provider_id).await?;
            exchange.reader.redaction.extend(&user_data.redaction);
            exchange.request.user_data = Some(user_data.text);
        }
        let reply = exchange.send(Call::CreateMachine, request.writer).await?;
        exchange.reader.progress(reply, Reader::server)
    }

    pub(super) async fn finish_server(
        &self,
        config: &Opaque,
        request: MachineRequest<'_>,
        server: Server,
    ) -> Result<Progress<Server>, Error> {
        let mut exchange = self.about_machine(config, request).await?;
        exchange.request.server = Some(server);
        let reply = exchange.send(Call::FinishMachine, request.writer).await?;
        exchange.reader.progress(reply, Reader::server)
    }

    pub(super) async fn delete_server(
        &self,
        config: &Opaque,
        request: MachineRequest<'_>,
    ) -> Result<Progress<()>, Error> {
        // A delete that overtook the create would find nothing, and the server would be leaked.
        let key = machine_key(request.machine);
        let running_until = self.unanswered_creates.lock().get(&key).copied();
        if let Some(left) =
            running_until.and_then(|until| until.checked_duration_since(Instant::now()))
        {
            return Ok(Progress::pending(
                left,
                "a create that timed out may still be running",
            ));
        }

        let exchange = self.about_machine(config, request).await?;
        let reply = exchange.send(Call::DeleteMachine, request.writer).await?;
        exchange.reader.progress(reply, |_, _| Ok(()))
    }

    pub(super) async fn describe(
        &self,
        config: &Opaque,
        request: NamespaceRequest<'_>,
    ) -> Result<Description, Error> {
        let exchange = self.about_namespace(Some(config), request).await?;
        match exchange.ask(Call::DescribeMachine).await? {
            Some(reply) => exchange.reader.description(reply),
            None => Ok(Description::default()),
        }
    }

    /// The servers that the provider can see with this namespace's Secrets, if it lists any.
    pub async fn list(
        &self,
        request: NamespaceRequest<'_>,
    ) -> Result<Option<Vec<ListedServer>>, Error> {
        let exchange = self.about_namespace(None, request).await?;
        let reply = exchange.ask(Call::ListMachines).await?;
        reply
            .map(|reply| exchange.reader.servers(reply))
            .transpose()
    }

    /// Finds or creates the infrastructure, and then has it brought in line with the config.
    pub(super) async fn reconcile_cluster(
        &self,
        config: &Opaque,
        request: ClusterRequest<'_>,
    ) -> Result<Progress<Infrastructure>, Error> {
        let mut exchange = self.about_cluster(config, request).await?;
        let reply = exchange.send(Call::FindCluster, request.writer).await?;
        let existing = match exchange.reader.found(reply, Reader::infrastructure)? {
            Some(found) => found,
            None => {
                let reply = exchange.send(Call::CreateCluster, request.writer).await?;
                match exchange.reader.progress(reply, Reader::infrastructure)? {
                    Progress::Done(created) => created,
                    pending => return Ok(pending),
                }
            }
        };

        exchange.request.infrastructure = Some(existing);
        let reply = exchange.send(Call::FinishCluster, request.writer).await?;
        exchange.reader.progress(reply, Reader::infrastructure)
    }

    pub(super) async fn delete_cluster(
        &self,
        config: &Opaque,
        request: ClusterRequest<'_>,
    ) -> Result<Progress<()>, Error> {
        let exchange = self.about_cluster(config, request).await?;
        let reply = exchange.send(Call::DeleteCluster, request.writer).await?;
        exchange.reader.progress(reply, |_, _| Ok(()))
    }

    async fn about_machine(
        &self,
        config: &Opaque,
        request: MachineRequest<'_>,
    ) -> Result<Exchange<'_>, Error> {
        let machine = request.machine;
        let secrets = request.secrets()?;
        let mut exchange = self
            .about(&machine.metadata, Some(config), &secrets)
            .await?;
        exchange.request.idempotency_key = machine_key(machine);
        exchange.request.machine = Some(without_bootstrap(machine));
        exchange.request.cluster = request.cluster.map(|cluster| self.view_of(cluster));
        Ok(exchange)
    }

    async fn about_cluster(
        &self,
        config: &Opaque,
        request: ClusterRequest<'_>,
    ) -> Result<Exchange<'_>, Error> {
        let cluster = request.cluster;
        let mut exchange = self
            .about(&cluster.metadata, Some(config), request.secrets)
            .await?;
        exchange.request.idempotency_key = cluster_key(cluster);
        exchange.request.cluster = Some(cluster.clone());
        Ok(exchange)
    }

    async fn about_namespace(
        &self,
        config: Option<&Opaque>,
        request: NamespaceRequest<'_>,
    ) -> Result<Exchange<'_>, Error> {
        let scope = ObjectMeta {
            namespace: Some(request.namespace.to_owned()).filter(|name| !name.is_empty()),
            ..ObjectMeta::default()
        };
        let mut exchange = self.about(&scope, config, request.secrets).await?;
        exchange.request.namespace = scope.namespace;
        Ok(exchange)
    }

    /// Starts a request with the declared Secrets of the object's namespace, and no others.
    async fn about(
        &self,
        object: &ObjectMeta,
        config: Option<&Opaque>,
        secrets: &Secrets,
    ) -> Result<Exchange<'_>, Error> {
        self.check_pauses(object.namespace.as_deref().unwrap_or_default())?;
        let mut request = self.request(config);

        let mut redaction = Redaction::default();
        for name in &self.spec.secrets {
            let data = secrets.export(object, name).await?;
            for value in data.values() {
                redaction.add(&value.0);
            }
            request.secrets.insert(name.clone(), data);
        }
        Ok(Exchange {
            remote: self,
            request,
            reader: self.reader(redaction),
        })
    }

    /// A Machine's Cluster as this provider may see it. Another provider's config may hold that
    /// one's credentials, and annotations may hold copies of it.
    fn view_of(&self, cluster: &Cluster) -> Cluster {
        let mut view = cluster.clone();
        if claimant(cluster).as_ref() != Some(&self.name) {
            view.metadata.annotations = None;
            view.spec.provider = Default::default();
            if let Some(status) = &mut view.status {
                status.provider_status = None;
            }
        }
        view
    }
}

/// A moved Machine has a new UID, but a `create` under the old one may not have shown its server yet.
fn machine_key(machine: &Machine) -> Option<String> {
    let status = machine.status.as_ref();
    let kept = status.and_then(|status| status.idempotency_key.clone());
    kept.or_else(|| machine.uid())
}

fn cluster_key(cluster: &Cluster) -> Option<String> {
    let status = cluster.status.as_ref();
    let kept = status.and_then(|status| status.idempotency_key.clone());
    kept.or_else(|| cluster.uid())
}

/// The files and commands reach a provider only as user data, once they have been checked.
fn without_bootstrap(machine: &Machine) -> Machine {
    let mut view = machine.clone();
    view.spec.bootstrap = None;
    view.annotations_mut().remove(LAST_APPLIED);
    view
}
