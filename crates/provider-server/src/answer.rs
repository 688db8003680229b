//! Turns each call of the protocol into calls to an actuator, as a manager would make them.

use crate::refusal::Refusal;
use http::StatusCode;
use kube::ResourceExt;
use parking_lot::Mutex;
use serde_json::Value;
use slipway_provider::{
    ClusterRequest, Error, Infrastructure, MachineProvider, MachineRequest, NamespaceRequest,
    Progress, Provider, Providers, Secrets, Server, Workload,
    api::{v1beta1::Machine, well_known::annotation},
    core::{Opaque, Path},
    operator::{Key, Writer},
    protocol::{Call, ConfigFault, Info, Outcome, Reply, Request, VERSION},
};
use std::{collections::HashSet, sync::Arc};

pub(crate) struct Actuators {
    providers: Providers,
    workload: Option<Workload>,
    /// The objects that a call is running for. Actuators rely on one at a time, and a manager
    /// repeats a call that has timed out.
    busy: Mutex<HashSet<String>>,
}

/// Frees an object for the next call when it is dropped.
struct Turn<'a> {
    busy: &'a Mutex<HashSet<String>>,
    object: String,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.busy.lock().remove(&self.object);
    }
}

impl Actuators {
    pub(crate) fn new(providers: Providers, workload: Option<Workload>) -> Self {
        Self {
            providers,
            workload,
            busy: Mutex::default(),
        }
    }

    pub(crate) fn info(&self) -> Info {
        let kinds = self.providers.all().flat_map(Provider::kinds);
        Info {
            versions: vec![VERSION.to_owned()],
            kinds: kinds.map(str::to_owned).collect(),
        }
    }

    pub(crate) async fn answer(&self, call: Call, request: Request) -> Result<Reply, Refusal> {
        let outcome = match call {
            Call::FindMachine | Call::CreateMachine | Call::FinishMachine | Call::DeleteMachine => {
                self.about_machine(call, request).await?
            }
            Call::FindCluster | Call::CreateCluster | Call::FinishCluster | Call::DeleteCluster => {
                self.about_cluster(call, request).await?
            }
            Call::ValidateMachine => {
                let config = required(request.config, "config")?;
                Ok(validate(
                    &**served(self.providers.for_machine(&config))?,
                    &config,
                ))
            }
            Call::ValidateCluster => {
                let config = required(request.config, "config")?;
                Ok(validate(
                    &**served(self.providers.for_cluster(&config))?,
                    &config,
                ))
            }
            Call::DescribeMachine => self.describe(request).await?,
            Call::ListMachines => self.list(request).await?,
        };
        match outcome {
            Ok(reply) => Ok(reply),
            Err(Error::Terminal { reason, message }) => Ok(Reply {
                reason: Some(reason),
                message: Some(message),
                ..Outcome::Failed.into()
            }),
            Err(error) => Err(Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error)),
        }
    }

    async fn about_machine(
        &self,
        call: Call,
        request: Request,
    ) -> Result<Result<Reply, Error>, Refusal> {
        let config = required(request.config, "config")?;
        let machine = required(request.machine, "machine")?;
        let provider = served(self.providers.for_machine(&config))?;
        let key = Key::of(&machine);
        let _turn = self.take_turn(format!("the Machine {key}"))?;

        let writer = Writer::new(provider.name());
        let secrets = Secrets::given(key.namespace(), request.secrets);
        let workload = self
            .workload
            .as_ref()
            .filter(|_| !joins_other_cluster(&machine));
        let mut about = MachineRequest::new(&machine, request.cluster.as_ref(), workload, &writer)
            .with_secrets(&secrets)
            .with_user_data(request.user_data.as_deref());
        if let Some(management) = &self.workload {
            about = about.with_management_client(management.client());
        }

        let outcome = match call {
            Call::CreateMachine => {
                require_known_fields(&**provider, &config)?;
                if provider.uses_cloud_init() && request.user_data.is_none() {
                    return Err(Refusal::bad_request(
                        "this provider needs cloudInit in its Provider",
                    ));
                }
                let created = find_or_create(&**provider, &config, about).await;
                created.map(|progress| reply_to(progress, done_with_server))
            }
            Call::FinishMachine => {
                let finished = provider
                    .finish(&config, about, required(request.server, "server")?)
                    .await;
                finished.map(|progress| reply_to(progress, done_with_server))
            }
            Call::DeleteMachine => {
                let deleted = provider.delete(&config, about).await;
                deleted.map(|progress| reply_to(progress, |()| Outcome::Done.into()))
            }
            _ => provider
                .find(&config, about)
                .await
                .map(|server| match server {
                    Some(_) => Reply {
                        server,
                        ..Outcome::Found.into()
                    },
                    None => Outcome::NotFound.into(),
                }),
        };
        writer.settle().await;
        Ok(outcome)
    }

    async fn about_cluster(
        &self,
        call: Call,
        request: Request,
    ) -> Result<Result<Reply, Error>, Refusal> {
        let config = required(request.config, "config")?;
        let cluster = required(request.cluster, "cluster")?;
        let provider = served(self.providers.for_cluster(&config))?;
        let key = Key::of(&cluster);
        let _turn = self.take_turn(format!("the Cluster {key}"))?;

        let writer = Writer::new(provider.name());
        let secrets = Secrets::given(key.namespace(), request.secrets);
        let about = ClusterRequest::new(&cluster, &writer, &secrets);
        let outcome = match call {
            // An actuator's `reconcile` creates whatever is missing, so all is left to `finish`.
            Call::FindCluster => Ok(Reply {
                infrastructure: Some(Infrastructure::default()),
                ..Outcome::Found.into()
            }),
            Call::DeleteCluster => {
                let deleted = provider.delete(&config, about).await;
                deleted.map(|progress| reply_to(progress, |()| Outcome::Done.into()))
            }
            _ => {
                require_known_fields(&**provider, &config)?;
                let done = |built| Reply {
                    infrastructure: Some(built),
                    ..Outcome::Done.into()
                };
                provider
                    .reconcile(&config, about)
                    .await
                    .map(|progress| reply_to(progress, done))
            }
        };
        writer.settle().await;
        Ok(outcome)
    }

    async fn describe(&self, request: Request) -> Result<Result<Reply, Error>, Refusal> {
        let config = required(request.config, "config")?;
        let provider = served(self.providers.for_machine(&config))?;
        let namespace = request.namespace.unwrap_or_default();
        let secrets = Secrets::given(&namespace, request.secrets);
        let described = provider
            .describe(&config, NamespaceRequest::new(&namespace, &secrets))
            .await;
        Ok(described.map(|description| Reply {
            description,
            ..Outcome::Done.into()
        }))
    }

    async fn list(&self, request: Request) -> Result<Result<Reply, Error>, Refusal> {
        let namespace = request.namespace.unwrap_or_default();
        let secrets = Secrets::given(&namespace, request.secrets);
        let mut servers = None;
        for provider in self.providers.machines() {
            match provider
                .list(NamespaceRequest::new(&namespace, &secrets))
                .await
            {
                Ok(Some(listed)) => servers.get_or_insert_with(Vec::new).extend(listed),
                Ok(None) => {}
                Err(error) => return Ok(Err(error)),
            }
        }
        if servers.is_none() {
            return Err(Refusal::new(
                StatusCode::NOT_IMPLEMENTED,
                "this provider lists no servers",
            ));
        }
        Ok(Ok(Reply {
            servers,
            ..Outcome::Done.into()
        }))
    }

    fn take_turn(&self, object: String) -> Result<Turn<'_>, Refusal> {
        if !self.busy.lock().insert(object.clone()) {
            let message = format!("an earlier call for {object} is still running");
            return Err(Refusal::new(StatusCode::CONFLICT, message));
        }
        Ok(Turn {
            busy: &self.busy,
            object,
        })
    }
}

/// An actuator's `create` counts on its `find` having found nothing just before.
async fn find_or_create(
    provider: &dyn MachineProvider,
    config: &Opaque,
    request: MachineRequest<'_>,
) -> Result<Progress<Server>, Error> {
    match provider.find(config, request).await? {
        Some(server) => Ok(Progress::Done(server)),
        None => provider.create(config, request).await,
    }
}

fn validate(provider: &dyn Provider, config: &Opaque) -> Reply {
    let faults = provider
        .check(config, &Path::default())
        .into_iter()
        .map(|fault| ConfigFault {
            field: fault.path().to_string(),
            message: fault.message().to_owned(),
        });
    Reply {
        faults: Some(faults.collect()),
        ..Outcome::Done.into()
    }
}

/// A field that this replica does not know may be known to the next, so nothing is built without it.
fn require_known_fields(provider: &dyn Provider, config: &Opaque) -> Result<(), Refusal> {
    match provider.check(config, &Path::new("config")).first() {
        Some(unknown) if provider.accepts(config).is_ok() => Err(Refusal::bad_request(unknown)),
        _ => Ok(()),
    }
}

/// Whether the Node joins another cluster than the manager's. A provider gets no way into that one.
fn joins_other_cluster(machine: &Machine) -> bool {
    let placement = machine.annotations().get(annotation::PLACEMENT);
    let placement = placement.and_then(|text| serde_json::from_str::<Value>(text).ok());
    placement.is_some_and(|placement| placement["remote"] == true)
}

fn reply_to<T>(progress: Progress<T>, done: impl FnOnce(T) -> Reply) -> Reply {
    match progress {
        Progress::Done(result) => done(result),
        Progress::Pending {
            retry_after,
            message,
        } => Reply {
            retry_after_seconds: Some(retry_after.as_secs_f64()),
            message: Some(message),
            ..Outcome::Pending.into()
        },
    }
}

fn done_with_server(server: Server) -> Reply {
    Reply {
        server: Some(server),
        ..Outcome::Done.into()
    }
}

fn served<P: ?Sized>(provider: Option<&Arc<P>>) -> Result<&Arc<P>, Refusal> {
    provider.ok_or_else(|| Refusal::bad_request("this provider does not know the config's kind"))
}

fn required<T>(field: Option<T>, name: &str) -> Result<T, Refusal> {
    field.ok_or_else(|| Refusal::bad_request(format!("the request has no {name}")))
}
