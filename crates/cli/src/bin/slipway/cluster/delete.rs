//! `slipway delete cluster`

use super::{
    endpoint, kubeconfig, local, objects, obstacles,
    progress::Progress,
    registered::{self, Redirect},
    state::{ClusterName, Phase, Record, Root, State},
    validity,
};
use crate::{lists, retry::retrying, scope};
use anyhow::{Context, bail, ensure};
use k8s_openapi::{
    api::core::v1::{ConfigMap, Node, Secret},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Api, Client, CustomResourceExt, ResourceExt,
    api::{DeleteParams, ListParams, Patch, Preconditions},
};
use serde_json::json;
use slipway::{
    overview::{Kind, Row, Target},
    relocate::{self, MoveError, Side},
};
use slipway_api::{
    v1beta1::{Cluster, Host, Machine},
    well_known::annotation::STRANDED,
};
use slipway_controllers::inspect;
use slipway_core::list_up_to;
use slipway_framework::commands::{connection::Connection, output};
use std::{fs, sync::Arc, time::Duration};
use tokio::time::timeout;

/// How long to look for a Cluster of the same name as an unfinished one.
const NAMESAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// On one of an operator's CRDs, it stops all of its controllers.
const PAUSE_ANNOTATION: &str = "operator.slipway/paused";

#[derive(clap::Args)]
#[group(id = "delete")]
pub(crate) struct Args {
    /// The Cluster.
    #[arg(value_parser = scope::parse_name)]
    name: String,
    /// The Cluster's namespace, instead of the context's.
    #[arg(short, long, value_name = "NAME", value_parser = scope::parse_name)]
    namespace: Option<String>,
    /// Do not ask for confirmation.
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    local: local::Flags,
}

pub(super) async fn run(args: Args, connection: &Connection) -> anyhow::Result<()> {
    let root = Root::new(args.local.state_dir.as_deref())?;
    let of_context = || Some(connection.config().ok()?.default_namespace);
    let namespace = args.namespace.clone().or_else(of_context);
    let namespace = namespace.as_deref().unwrap_or("default");
    let name = ClusterName {
        namespace: scope::parse_name(namespace).map_err(output::usage)?,
        name: args.name.clone(),
    };

    let state = root.has(&name).then(|| root.open(&name)).transpose()?;
    if let Some(state) = state.filter(|state| state.phase().is_unfinished()) {
        check_no_namesake(&name, state.record(), connection).await?;
        let folder = state.folder().display();
        args.confirm(&format!(
            "the unfinished cluster {name}, which is recorded in {folder}"
        ))?;
        delete_locally(&args, &name, state).await?;
    } else {
        let found = find(&name, connection).await;
        if found.is_err() {
            for other in root.unfinished() {
                output::progress(format_args!("There is an unfinished cluster {other} here."));
            }
        }
        let (client, cluster) = found?;
        if manages_itself(&client, &name)
            .await
            .context("cannot tell whether the cluster manages itself")?
        {
            delete_self_managed(&args, &name, &client, &root).await?;
        } else {
            let server = endpoint::of_config(&connection.config()?).unwrap_or_default();
            args.confirm(&format!("the Cluster {name}, which {server} manages"))?;
            delete_in_place(&args, &name, &client, &cluster).await?;
        }
    }
    output::print(format_args!("Cluster {name} is deleted"))?;
    Ok(())
}

impl Args {
    fn confirm(&self, what: &str) -> anyhow::Result<()> {
        let question = format!("Destroy {what}, with all its servers and data?");
        ensure!(
            self.yes || output::confirm(&question),
            "nothing was deleted"
        );
        Ok(())
    }
}

async fn find(name: &ClusterName, connection: &Connection) -> anyhow::Result<(Client, Cluster)> {
    let client = retrying(connection.client()?);
    let clusters = Api::<Cluster>::namespaced(client.clone(), &name.namespace);
    let cluster = clusters.get_opt(&name.name).await;
    let Some(cluster) = cluster.context("cannot read the Cluster")? else {
        bail!(
            "Cluster {:?} not found in namespace {:?}",
            name.name,
            name.namespace
        );
    };
    Ok((client, cluster))
}

/// Fails if the name could mean either the unfinished cluster, or one that the kubeconfig leads to.
async fn check_no_namesake(
    name: &ClusterName,
    record: &Record,
    connection: &Connection,
) -> anyhow::Result<()> {
    const ADVICE: &str = "to mean the unfinished one, leave out --kubeconfig and --context and set \
                          KUBECONFIG=/dev/null; to mean the other, pass another --state-dir";
    let look = async {
        if endpoint::of_config(&connection.config()?) == record.endpoint {
            return Ok(false);
        }
        objects::has_cluster(&retrying(connection.client()?), name).await
    };
    let answer = timeout(NAMESAKE_TIMEOUT, look).await;
    match answer.context("the API server did not answer").flatten() {
        Ok(true) => bail!("{name} is both an unfinished cluster here and a Cluster in the kubeconfig's cluster; {ADVICE}"),
        // Flags that name a cluster show that the user may well mean one there.
        Err(error) if connection.is_chosen() && !record.phase.is_deletion() => Err(error.context(format!(
            "{name} is an unfinished cluster here, and may be a Cluster in the kubeconfig's cluster too; {ADVICE}"
        ))),
        _ => Ok(()),
    }
}

/// Whether one of the Cluster's control-plane Machines is a Node of the cluster that stores it.
async fn manages_itself(client: &Client, name: &ClusterName) -> anyhow::Result<bool> {
    let all = Default::default();
    let clusters = Api::<Cluster>::namespaced(client.clone(), &name.namespace);
    let clusters: Vec<_> = clusters
        .list(&all)
        .await?
        .into_iter()
        .map(Arc::new)
        .collect();
    let machines = Api::<Machine>::namespaced(client.clone(), &name.namespace);
    let nodes = Api::<Node>::all(client.clone());

    for machine in machines.list(&all).await? {
        let is_member = machine.spec.is_control_plane()
            && inspect::cluster_of_machine(&machine, &clusters).as_ref() == Some(&name.name);
        let reference = machine.status.and_then(|status| status.node_ref);
        let Some(reference) = reference.filter(|_| is_member) else {
            continue;
        };
        let Some(node_name) = &reference.name else {
            continue;
        };
        match nodes.get_metadata_opt(node_name).await {
            Ok(Some(node)) if node.uid() == reference.uid => return Ok(true),
            Ok(_) => {}
            // Such a user could not move it out either, and the controllers guard the cluster.
            Err(kube::Error::Api(status)) if status.code == 403 => return Ok(false),
            Err(error) => return Err(error).context("cannot read a Node"),
        }
    }
    Ok(false)
}

/// Deletes a Cluster that another cluster manages.
async fn delete_in_place(
    args: &Args,
    name: &ClusterName,
    client: &Client,
    cluster: &Cluster,
) -> anyhow::Result<()> {
    let progress = Progress::start();
    let params = DeleteParams::default().preconditions(Preconditions {
        uid: cluster.uid(),
        resource_version: None,
    });
    let clusters = Api::<Cluster>::namespaced(client.clone(), &name.namespace);
    match clusters.delete(&name.name, &params).await {
        Ok(_) => {}
        // The answer to an earlier attempt was lost.
        Err(kube::Error::Api(status)) if status.is_not_found() => {}
        Err(error) => return Err(error).context("cannot delete the Cluster"),
    }

    let target = Target {
        kind: Some(Kind::Cluster),
        name: name.name.clone(),
    };
    let reasons = async || {
        let snapshot = lists::snapshot(client, Some(&name.namespace)).await?;
        Ok(remains(snapshot.rows(Some(&target))))
    };
    progress
        .supervise(args.local.timeout, progress.wait(reasons))
        .await
}

/// Why a deletion is not done, given the trees that are left.
fn remains(mut roots: Vec<Row>) -> Vec<String> {
    roots.retain(|row| row.kind != Kind::ClusterAddon);
    for root in &mut roots {
        root.children.retain(|row| row.kind != Kind::ClusterAddon);
    }
    let mut reasons = validity::unhealthy_rows(&roots);
    if reasons.is_empty() && !roots.is_empty() {
        reasons.push("some of its objects are left".to_owned());
    }
    reasons
}

async fn delete_self_managed(
    args: &Args,
    name: &ClusterName,
    client: &Client,
    root: &Root,
) -> anyhow::Result<()> {
    refuse_obstacles(client, name).await?;
    let providers = registered::used_in(client, &name.namespace).await?;
    registered::redirected(&providers, &args.local.provider_url)?;
    let kubeconfig = kubeconfig::fetch(client, &name.namespace, &name.name).await?;
    let endpoint = endpoint::of_kubeconfig(&kubeconfig);

    let mut state = root.open(name)?;
    ensure!(
        !state.phase().is_unfinished(),
        "another slipway command has begun work on the cluster {name}"
    );
    let place = endpoint.as_deref().unwrap_or_default();
    args.confirm(&format!(
        "the cluster {name} at {place}, which manages itself"
    ))?;
    if state.record().endpoint != endpoint {
        // What is recorded is about another cluster of this name.
        state.update(|record| {
            *record = Record::default();
            record.endpoint = endpoint;
        })?;
    }
    state.save_cluster_kubeconfig(&kubeconfig::to_text(&kubeconfig)?)?;
    delete_locally(args, name, state).await
}

async fn refuse_obstacles(client: &Client, name: &ClusterName) -> anyhow::Result<()> {
    let obstacles = obstacles::find(client, name)
        .await
        .context("cannot tell what the cluster manages")?;
    refuse(name, &obstacles)
}

fn refuse(name: &ClusterName, obstacles: &[String]) -> anyhow::Result<()> {
    ensure!(
        obstacles.is_empty(),
        "the cluster {name} was not deleted: {}",
        output::plain(&list_up_to(10, "; ", obstacles))
    );
    Ok(())
}

async fn delete_locally(args: &Args, name: &ClusterName, mut state: State) -> anyhow::Result<()> {
    let progress = Progress::start();
    let deletion = Deletion {
        name,
        redirects: &args.local.provider_url,
        state: &mut state,
        progress: &progress,
    };
    let result = progress.supervise(args.local.timeout, deletion.run()).await;
    local::conclude(state, name, &args.local, result)
}

/// A move leaves keys and add-ons' sources in its source too, and refuses to bring back ones that
/// differ from them.
async fn remove_stale_copies(local: &Client, namespace: &str) -> anyhow::Result<()> {
    let params = DeleteParams::default();
    let all = ListParams::default();
    let secrets = Api::<Secret>::namespaced(local.clone(), namespace);
    secrets.delete_collection(&params, &all).await?;
    let config_maps = Api::<ConfigMap>::namespaced(local.clone(), namespace);
    config_maps.delete_collection(&params, &all).await?;
    Ok(())
}

/// A deletion on the local control plane.
struct Deletion<'a> {
    name: &'a ClusterName,
    redirects: &'a [Redirect],
    state: &'a mut State,
    progress: &'a Progress,
}

impl Deletion<'_> {
    async fn run(mut self) -> anyhow::Result<()> {
        let local = local::start(self.state, self.progress).await?;
        let client = retrying(local.client());
        local::while_running(local, self.delete(&client)).await
    }

    async fn delete(&mut self, local: &Client) -> anyhow::Result<()> {
        registered::redirect(local, self.redirects).await?;
        match self.state.phase() {
            Phase::Building => self.await_no_obstacles(local).await?,
            Phase::MovingIn => {
                self.settle_move_in(local).await?;
                if objects::has_cluster(local, self.name).await? {
                    self.await_no_obstacles(local).await?;
                } else {
                    remove_stale_copies(local, &self.name.namespace).await?;
                    self.move_out(local).await?;
                }
            }
            Phase::Empty | Phase::Created | Phase::MovingOut => self.move_out(local).await?,
            Phase::Deleting => {}
        }

        self.state.enter(Phase::Deleting)?;
        self.progress.say("Deleting the Cluster");
        self.destroy(local).await?;
        self.report_stranded_hosts(local).await?;
        self.remove_kubeconfig()?;
        self.state.update(|record| *record = Record::default())
    }

    /// An annotation can be removed only while the local control plane runs, so this waits.
    async fn await_no_obstacles(&self, local: &Client) -> anyhow::Result<()> {
        let reasons = async || {
            let mut reasons = obstacles::find(local, self.name).await?;
            for reason in &mut reasons {
                reason.push_str("; change that with the local control plane's kubeconfig");
            }
            Ok(reasons)
        };
        self.progress.wait(reasons).await
    }

    /// Ends an interrupted move into the cluster, so that one side has all the objects.
    async fn settle_move_in(&self, local: &Client) -> anyhow::Result<()> {
        if !relocate::is_unfinished(local, &self.name.namespace).await? {
            return Ok(());
        }
        let cluster = endpoint::connect(&self.state.cluster_kubeconfig())?;
        let relocation = local::relocation(local, &cluster, self.name, self.progress);
        match relocation.undo().await {
            Err(MoveError::HandedOver) => local::finish(&relocation, self.progress).await,
            // The local side has its objects back. The paused copies go down with the cluster.
            Ok(_)
            | Err(MoveError::Request {
                side: Side::Target, ..
            }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    async fn move_out(&mut self, local: &Client) -> anyhow::Result<()> {
        let namespace = &self.name.namespace;
        let cluster = endpoint::connect(&self.state.cluster_kubeconfig())?;
        let relocation = local::relocation(&cluster, local, self.name, self.progress);
        let is_resumed = self.state.phase() == Phase::MovingOut;
        let has_arrived = is_resumed && objects::has_cluster(local, self.name).await?;
        if has_arrived && !relocate::is_unfinished(local, namespace).await? {
            // The move is over, so a cluster that has died since is no reason to stop.
            return match cluster.apiserver_version().await {
                Ok(_) => self.stop_own_manager(&cluster).await,
                Err(_) => Ok(()),
            };
        }

        let has_begun =
            has_arrived || (is_resumed && relocate::is_unfinished(&cluster, namespace).await?);
        if !has_begun {
            let providers = registered::used_in(&cluster, namespace).await?;
            let providers = registered::redirected(&providers, self.redirects)?;
            objects::apply(local, &providers).await?;
            registered::await_ready(local, &providers, self.progress).await?;
            // The question may have stood for a long time.
            refuse_obstacles(&cluster, self.name).await?;
            relocation.check().await?;
        }

        self.state.enter(Phase::MovingOut)?;
        local::finish(&relocation, self.progress).await?;
        ensure!(
            objects::has_cluster(local, self.name).await?,
            "the Cluster {} is neither in the local control plane nor in its own cluster",
            self.name
        );
        self.stop_own_manager(&cluster).await
    }

    /// The cluster's manager runs until its Node goes. A GitOps tool could meanwhile apply the
    /// objects again, and have it build servers that nobody would know of.
    async fn stop_own_manager(&self, cluster: &Client) -> anyhow::Result<()> {
        // The move may have stood still for a long time.
        let roots = lists::snapshot(cluster, None).await?.rows(None);
        refuse(self.name, &obstacles::others(&roots, self.name))?;

        let pause = Patch::Merge(json!({"metadata": {"annotations": {PAUSE_ANNOTATION: "true"}}}));
        let crds = Api::<CustomResourceDefinition>::all(cluster.clone());
        let paused = crds
            .patch_metadata(Machine::crd_name(), &Default::default(), &pause)
            .await;
        paused.context("cannot pause the cluster's own manager")?;
        Ok(())
    }

    /// Deletes the Cluster, and waits until nothing is left that could have a server.
    async fn destroy(&self, local: &Client) -> anyhow::Result<()> {
        let ClusterName { namespace, name } = self.name;
        let clusters = Api::<Cluster>::namespaced(local.clone(), namespace);
        let reasons = async || {
            // A refusal can be put right only while the local control plane runs, so it waits.
            if let Some(cluster) = clusters.get_metadata_opt(name).await?
                && cluster.metadata.deletion_timestamp.is_none()
                && let Err(error) = clusters.delete(name, &DeleteParams::default()).await
            {
                return Ok(vec![slipway_operator::describe(&error)]);
            }
            Ok(remains(
                lists::snapshot(local, Some(namespace)).await?.rows(None),
            ))
        };
        self.progress.wait(reasons).await
    }

    /// The Hosts go with the local control plane, so this is the last word on them.
    async fn report_stranded_hosts(&self, local: &Client) -> anyhow::Result<()> {
        let hosts = Api::<Host>::namespaced(local.clone(), &self.name.namespace);
        for host in hosts.list(&Default::default()).await? {
            if host.spec.claimed_by().is_some() || host.annotations().contains_key(STRANDED) {
                output::warn(&[format!(
                    "the Host {:?} at {} was not reset; do that by hand",
                    host.name_any(),
                    host.spec.address
                )]);
            }
        }
        Ok(())
    }

    /// The file opens nothing any more, and would be in the way of the next `create cluster`.
    fn remove_kubeconfig(&self) -> anyhow::Result<()> {
        if let Some(file) = &self.state.record().kubeconfig
            && file.is_intact()
        {
            let path = file.path.display();
            fs::remove_file(&file.path).with_context(|| format!("cannot remove {path}"))?;
            self.progress.say(format_args!("Removed {path}"));
        }
        Ok(())
    }
}
