//! Turns each call of the protocol into calls to an actuator, as a manager would make them.

use crate::failure::Failure;
use futures::{FutureExt, future::BoxFuture};
use http::StatusCode;
use parking_lot::Mutex;
use slipway_provider::{
    ClusterRequest, Infrastructure, MachineProvider, MachineRequest, NamespaceRequest, Progress,
    Provider, Providers, Secrets, Server, Workload,
    api::records::is_placed_remotely,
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

    pub(crate) async fn answer(&self, call: Call, request: Request) -> Result<Reply, Failure> {
        match call {
            Call::FindMachine => self.for_machine(request, |call| find(call).boxed()).await,
            Call::CreateMachine => self.for_machine(request, |call| create(call).boxed()).await,
            Call::FinishMachine => {
                let server = required(request.server.clone(), "server")?;
                self.for_machine(request, move |call| finish(call, server).boxed())
                    .await
            }
            Call::DeleteMachine => self.for_machine(request, |call| delete(call).boxed()).await,
            // An actuator's `reconcile` creates whatever is missing, so all is left to `finish`.
            Call::FindCluster => {
                served(
                    self.providers
                        .for_cluster(&required(request.config, "config")?),
                )?;
                Ok(Reply {
                    infrastructure: Some(Infrastructure::default()),
                    ..Outcome::Found.into()
                })
            }
            Call::CreateCluster | Call::FinishCluster | Call::DeleteCluster => {
                self.for_cluster(call, request).await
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
            Call::DescribeMachine => self.describe(request).await,
            Call::ListMachines => self.list(request).await,
        }
    }

    /// Gathers what the actuator is told about the Machine, and has `work` call it.
    async fn for_machine(
        &self,
        request: Request,
        work: impl for<'a> FnOnce(MachineCall<'a>) -> BoxFuture<'a, Result<Reply, Failure>>,
    ) -> Result<Reply, Failure> {
        let config = required(request.config, "config")?;
        let machine = required(request.machine, "machine")?;
        let provider = served(self.providers.for_machine(&config))?;
        let key = Key::of(&machine);
        let _turn = self.take_turn(format!("the Machine {key}"))?;

        let writer = Writer::new(provider.name());
        let secrets = Secrets::given(key.namespace(), request.secrets);
        // A provider gets no way into any cluster but the manager's own.
        let workload = self
            .workload
            .as_ref()
            .filter(|_| !is_placed_remotely(&machine));
        let mut about = MachineRequest::new(&machine, request.cluster.as_ref(), workload, &writer)
            .with_secrets(&secrets)
            .with_user_data(request.user_data.as_deref());
        if let Some(management) = &self.workload {
            about = about.with_management_client(management.client());
        }

        let reply = work(MachineCall {
            provider: &**provider,
            config: &config,
            request: about,
        })
        .await;
        writer.settle().await;
        reply
    }

    async fn for_cluster(&self, call: Call, request: Request) -> Result<Reply, Failure> {
        let config = required(request.config, "config")?;
        let cluster = required(request.cluster, "cluster")?;
        let provider = served(self.providers.for_cluster(&config))?;
        let key = Key::of(&cluster);
        let _turn = self.take_turn(format!("the Cluster {key}"))?;

        let writer = Writer::new(provider.name());
        let secrets = Secrets::given(key.namespace(), request.secrets);
        let about = ClusterRequest::new(&cluster, &writer, &secrets);
        let reply = if call == Call::DeleteCluster {
            provider.delete(&config, about).await.map(deleted)
        } else {
            require_known_fields(&**provider, &config)?;
            provider
                .reconcile(&config, about)
                .await
                .map(with_infrastructure)
        };
        writer.settle().await;
        Ok(reply?)
    }

    async fn describe(&self, request: Request) -> Result<Reply, Failure> {
        let config = required(request.config, "config")?;
        let provider = served(self.providers.for_machine(&config))?;
        let namespace = request.namespace.unwrap_or_default();
        let secrets = Secrets::given(&namespace, request.secrets);
        let description = provider
            .describe(&config, NamespaceRequest::new(&namespace, &secrets))
            .await?;
        Ok(Reply {
            description,
            ..Outcome::Done.into()
        })
    }

    async fn list(&self, request: Request) -> Result<Reply, Failure> {
        let namespace = request.namespace.unwrap_or_default();
        let secrets = Secrets::given(&namespace, request.secrets);
        let mut servers = None;
        for provider in self.providers.machines() {
            if let Some(listed) = provider
                .list(NamespaceRequest::new(&namespace, &secrets))
                .await?
            {
                servers.get_or_insert_with(Vec::new).extend(listed);
            }
        }
        if servers.is_none() {
            return Err(Failure::new(
                StatusCode::NOT_IMPLEMENTED,
                "this provider lists no servers",
            ));
        }
        Ok(Reply {
            servers,
            ..Outcome::Done.into()
        })
    }

    fn take_turn(&self, object: String) -> Result<Turn<'_>, Failure> {
        if !self.busy.lock().insert(object.clone()) {
            let message = format!("an earlier call for {object} is still running");
            return Err(Failure::new(StatusCode::CONFLICT, message));
        }
        Ok(Turn {
            busy: &self.busy,
            object,
        })
    }
}

/// A call about one Machine, ready to be made.
struct MachineCall<'a> {
    provider: &'a dyn MachineProvider,
    config: &'a Opaque,
    request: MachineRequest<'a>,
}

async fn find(call: MachineCall<'_>) -> Result<Reply, Failure> {
    let server = call.provider.find(call.config, call.request).await?;
    let result = if server.is_some() {
        Outcome::Found
    } else {
        Outcome::NotFound
    };
    Ok(Reply {
        server,
        ..result.into()
    })
}

async fn create(call: MachineCall<'_>) -> Result<Reply, Failure> {
    let MachineCall {
        provider,
        config,
        request,
    } = call;
    require_known_fields(provider, config)?;
    if provider.uses_cloud_init() && request.user_data().is_err() {
        return Err(Failure::bad_request(
            "this provider needs cloudInit in its Provider",
        ));
    }
    // An actuator's `create` counts on its `find` having found nothing just before.
    Ok(with_server(match provider.find(config, request).await? {
        Some(server) => Progress::Done(server),
        None => provider.create(config, request).await?,
    }))
}

async fn finish(call: MachineCall<'_>, server: Server) -> Result<Reply, Failure> {
    Ok(with_server(
        call.provider
            .finish(call.config, call.request, server)
            .await?,
    ))
}

async fn delete(call: MachineCall<'_>) -> Result<Reply, Failure> {
    Ok(deleted(
        call.provider.delete(call.config, call.request).await?,
    ))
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
fn require_known_fields(provider: &dyn Provider, config: &Opaque) -> Result<(), Failure> {
    match provider.check(config, &Path::new("config")).first() {
        Some(unknown) if provider.accepts(config).is_ok() => Err(Failure::bad_request(unknown)),
        _ => Ok(()),
    }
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

fn with_server(progress: Progress<Server>) -> Reply {
    reply_to(progress, |server| Reply {
        server: Some(server),
        ..Outcome::Done.into()
    })
}

fn with_infrastructure(progress: Progress<Infrastructure>) -> Reply {
    reply_to(progress, |built| Reply {
        infrastructure: Some(built),
        ..Outcome::Done.into()
    })
}

fn deleted(progress: Progress<()>) -> Reply {
    reply_to(progress, |()| Outcome::Done.into())
}

fn served<P: ?Sized>(provider: Option<&Arc<P>>) -> Result<&Arc<P>, Failure> {
    provider.ok_or_else(|| Failure::bad_request("this provider does not know the config's kind"))
}

fn required<T>(field: Option<T>, name: &str) -> Result<T, Failure> {
    field.ok_or_else(|| Failure::bad_request(format!("the request has no {name}")))
}
