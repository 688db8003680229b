//! `slipway create cluster`

use super::{
    checks,
    definition::{Definition, Stage},
    endpoint,
    kubeconfig::{self, WrittenFile},
    local, objects,
    progress::Progress,
    registered,
    state::{Phase, Record, Root, State},
    validity,
};
use crate::{lists, program, providers, retry::retrying, scope, validate};
use anyhow::{Context, bail, ensure};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{Api, Client, api::ListParams};
use serde_json::{Value, json};
use slipway::{
    overview::{Kind, Target},
    relocate,
};
use slipway_api::v1beta1::ControlPlane;
use slipway_framework::commands::{self, input, install, output};
use slipway_operator::{Installation, Operator, describe};
use std::{
    path::{self, PathBuf},
    time::Duration,
};

#[derive(clap::Args)]
#[group(id = "create")]
pub(crate) struct Args {
    #[command(flatten)]
    input: input::Args,
    /// The namespace of the Cluster and its objects. The default is the Cluster's own, and then
    /// `default`.
    #[arg(id = "cluster_namespace", short = 'n', long = "namespace")]
    #[arg(value_name = "NAME", value_parser = scope::parse_name)]
    namespace: Option<String>,
    /// Where to write the admin's kubeconfig. The default is NAME.kubeconfig.
    #[arg(long, value_name = "FILE")]
    write_kubeconfig: Option<PathBuf>,
    /// Check the file and the flags, and start nothing.
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    local: local::Flags,
    #[command(flatten, next_help_heading = "Slipway in the new cluster")]
    install: install::Flags,
    #[command(flatten)]
    providers: providers::Flag,
}

/// All that the command line asks for, checked.
struct Request {
    file: Definition,
    /// The first stage of the file, as the local control plane needs it.
    local_support: Vec<Value>,
    operator: Operator,
    installation: Installation,
    kubeconfig: PathBuf,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let progress = Progress::start();
    let request = Request::read(&args)?;
    let name = &request.file.name;
    progress.say(format_args!(
        "Checked {} objects",
        request.file.entries.len()
    ));
    if args.dry_run {
        return Ok(());
    }

    let root = Root::new(args.local.state_dir.as_deref())?;
    for other in root.unfinished().iter().filter(|other| *other != name) {
        output::warn(&[format!(
            "the cluster {other} is unfinished, and may have servers"
        )]);
    }
    let mut state = root.open(name)?;
    if is_created(&request.file, &state).await? {
        output::progress("Nothing was changed. To change the cluster, use `slipway apply` on it.");
        output::print(format_args!("Cluster {name} exists already"))?;
        return Ok(());
    }

    let creation = Creation {
        request: &request,
        state: &mut state,
        progress: &progress,
    };
    let result = progress.supervise(args.local.timeout, creation.run()).await;
    local::conclude(state, name, &args.local, result)?;
    progress.say("Removed the local control plane");
    output::print(format_args!("Cluster {name} is ready, and manages itself"))?;
    Ok(())
}

impl Request {
    fn read(args: &Args) -> anyhow::Result<Self> {
        const INVALID: &str = "the input has errors, so nothing was done";
        let input = args.input.read()?;
        let admission = validate::Flags::default().program();
        ensure!(commands::validate::is_valid(&admission, &input), INVALID);

        let file = Definition::new(input.manifests, args.namespace.as_deref())?;
        output::warn(&checks::warnings(&file));
        let errors = checks::errors(&file);
        for error in &errors {
            output::progress(output::plain(&format!("error: {error}")));
        }
        ensure!(errors.is_empty(), INVALID);

        let needed = checks::built_in_providers(&file);
        let installer = program::installer(&args.providers);
        let (operator, installation) = args.install.resolve(installer, &needed)?;
        let kubeconfig = match &args.write_kubeconfig {
            Some(path) => path::absolute(path)?,
            None => path::absolute(format!("{}.kubeconfig", file.name.name))?,
        };
        let support = file.stage(Stage::Support);
        Ok(Self {
            local_support: registered::redirected(&support, &args.local.provider_url)?,
            file,
            operator,
            installation,
            kubeconfig,
        })
    }
}

/// Whether the state is that of another cluster with the same name.
fn is_namesake(file: &Definition, record: &Record) -> bool {
    let endpoints = file.endpoint().zip(record.endpoint.as_ref());
    endpoints.is_some_and(|(wanted, recorded)| wanted != *recorded)
}

/// Whether an earlier run has made this cluster.
async fn is_created(file: &Definition, state: &State) -> anyhow::Result<bool> {
    let record = state.record();
    if record.phase != Phase::Created || is_namesake(file, record) {
        return Ok(false);
    }
    // A cluster that does not answer may only be out of reach, and must not be built twice.
    let endpoint = record.endpoint.as_deref().unwrap_or_default();
    ensure!(
        endpoint::has_api_server(endpoint).await?,
        "the cluster {} was created already, but does not answer at {endpoint}; if it is gone for \
         good, remove {}",
        file.name,
        state.folder().display()
    );
    Ok(true)
}

struct Creation<'a> {
    request: &'a Request,
    state: &'a mut State,
    progress: &'a Progress,
}

impl Creation<'_> {
    async fn run(mut self) -> anyhow::Result<()> {
        self.check_state()?;
        let (local, ()) = tokio::try_join!(
            local::start(self.state, self.progress),
            self.check_endpoint_is_free()
        )?;
        let client = retrying(local.client());
        local::while_running(local, self.create(&client)).await
    }

    fn check_state(&self) -> anyhow::Result<()> {
        let file = &self.request.file;
        let record = self.state.record();
        ensure!(
            !record.phase.is_deletion(),
            "the cluster {} is being deleted",
            file.name
        );
        if record.phase.is_unfinished() && is_namesake(file, record) {
            bail!(
                "the cluster {} was begun at the endpoint {}, which cannot change; to make another \
                 of that name, pass --state-dir",
                file.name,
                record.endpoint.as_deref().unwrap_or_default()
            );
        }
        if record.phase.is_unfinished() && self.has_written_kubeconfig() {
            return Ok(());
        }
        kubeconfig::check_free(&self.request.kubeconfig)
    }

    fn has_written_kubeconfig(&self) -> bool {
        let written = self.state.record().kubeconfig.as_ref();
        written.is_some_and(|file| file.path == self.request.kubeconfig && file.is_intact())
    }

    /// The cluster may have been made from another computer, or with another state folder.
    async fn check_endpoint_is_free(&self) -> anyhow::Result<()> {
        if let Some(endpoint) = self.request.file.endpoint()
            && !self.state.phase().is_unfinished()
        {
            ensure!(
                !endpoint::has_api_server(&endpoint).await?,
                "a cluster exists already at {endpoint}, so nothing was done"
            );
        }
        Ok(())
    }

    async fn create(&mut self, local: &Client) -> anyhow::Result<()> {
        let file = &self.request.file;
        let name = &file.name;
        let has_begun_to_move = self.state.phase() == Phase::MovingIn
            && (relocate::is_unfinished(local, &name.namespace).await?
                || !objects::has_cluster(local, name).await?);
        self.record_prunable()?;
        if !has_begun_to_move {
            self.build(local).await?;
        }

        self.write_kubeconfig()?;
        let cluster = endpoint::connect(&self.state.cluster_kubeconfig())?;
        self.install(&cluster)
            .await
            .context("cannot install Slipway in the new cluster")?;

        self.state.enter(Phase::MovingIn)?;
        let relocation = local::relocation(local, &cluster, name, self.progress);
        local::finish(&relocation, self.progress).await?;
        // Applying the file to a cluster that lacks its objects would build it a second time.
        ensure!(
            objects::has_cluster(&cluster, name).await?,
            "the Cluster {name} is neither in the local control plane nor in the new cluster"
        );

        // This brings what nothing refers to, and any edit that was made during the move.
        let stages = [
            Stage::Support,
            Stage::Inventory,
            Stage::Cluster,
            Stage::Workers,
        ];
        objects::apply(&cluster, &stages.map(|stage| file.stage(stage)).concat()).await?;
        self.prune(&cluster).await?;
        self.await_healthy(&cluster).await?;
        self.state.update(|record| {
            record.phase = Phase::Created;
            record.applied.clear();
        })
    }

    /// Applies the file to the local control plane, and waits until the cluster is valid.
    async fn build(&mut self, local: &Client) -> anyhow::Result<()> {
        let file = &self.request.file;
        let name = &file.name;
        let inventory = file.stage(Stage::Inventory);
        let cluster = file.stage(Stage::Cluster);
        let workers = file.stage(Stage::Workers);

        let mut support = self.request.local_support.clone();
        support.push(self.local_role_binding());
        objects::apply(local, &support).await?;
        registered::await_ready(local, &support, self.progress).await?;
        objects::apply(local, &inventory).await?;
        objects::dry_run(local, &[&cluster[..], &workers[..]].concat()).await?;

        // From here on there may be servers.
        self.state.update(|record| {
            if !record.phase.is_unfinished() {
                *record = Record::default();
                record.endpoint = file.endpoint();
            }
            record.phase = Phase::Building;
        })?;
        self.prune(local).await?;
        objects::apply(local, &cluster).await?;
        if !workers.is_empty() {
            self.await_control_plane_observed(local).await?;
            objects::apply(local, &workers).await?;
        }
        self.progress
            .say(format_args!("Applied {} objects", file.entries.len()));

        self.await_healthy(local).await?;
        let kubeconfig = kubeconfig::fetch(local, &name.namespace, &name.name).await?;
        self.state
            .save_cluster_kubeconfig(&kubeconfig::to_text(&kubeconfig)?)?;
        self.state
            .update(|record| record.endpoint = endpoint::of_kubeconfig(&kubeconfig))?;
        self.await_nodes_and_pods().await?;
        self.progress.say("The cluster is valid");
        Ok(())
    }

    /// Lets the local manager write the cluster's keys.
    fn local_role_binding(&self) -> Value {
        let operator = &self.request.operator;
        let role = "slipway-control-planes";
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "RoleBinding",
            "metadata": {"namespace": self.request.file.name.namespace, "name": "slipway-local"},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
            "subjects": [{
                "kind": "ServiceAccount",
                "namespace": operator.default_namespace(),
                "name": operator.manager_name(),
            }],
        })
    }

    /// Records the file's objects before any is applied, so that no failure can hide one from
    /// [`prune`](Self::prune).
    fn record_prunable(&mut self) -> anyhow::Result<()> {
        let mut new = self.request.file.prunable();
        new.retain(|reference| !self.state.record().applied.contains(reference));
        self.state.update(|record| record.applied.extend(new))
    }

    /// Deletes what an earlier run applied and the file no longer has, and records what it has now.
    async fn prune(&mut self, client: &Client) -> anyhow::Result<()> {
        let mut kept = self.request.file.prunable();
        let mut dropped = self.state.record().applied.clone();
        dropped.retain(|reference| !kept.contains(reference));

        for (reference, outcome) in objects::delete(client, &dropped).await? {
            let title = objects::title(reference);
            match outcome {
                Ok(()) => self.progress.say(format_args!(
                    "Deleted the {title}, which the file no longer has"
                )),
                Err(error) if error.is_absent() => {}
                // The user may need the local control plane to put this right, so it keeps running.
                Err(error) => {
                    let reason = describe(&error);
                    output::warn(&[format!(
                        "the {title} is not in the file, but stays: {reason}"
                    )]);
                    kept.push(reference.clone());
                }
            }
        }
        self.state.update(|record| record.applied = kept)
    }

    /// Watches keep no order between them, so the manager could otherwise see a pool first.
    async fn await_control_plane_observed(&self, local: &Client) -> anyhow::Result<()> {
        let name = &self.request.file.name;
        let control_planes = Api::<ControlPlane>::namespaced(local.clone(), &name.namespace);
        let reasons = async || {
            let status = control_planes.get(&name.name).await?.status;
            if status.and_then(|status| status.observed_generation) > Some(0) {
                return Ok(Vec::new());
            }
            Ok(vec![format!(
                "ControlPlane/{}: no controller has reported on it yet",
                name.name
            )])
        };
        self.progress.wait(reasons).await
    }

    /// Waits for all that `slipway wait` would: members, Machines and add-ons.
    async fn await_healthy(&self, manager: &Client) -> anyhow::Result<()> {
        let name = &self.request.file.name;
        let target = Target {
            kind: Some(Kind::Cluster),
            name: name.name.clone(),
        };
        let reasons = async || {
            let snapshot = lists::snapshot(manager, Some(&name.namespace)).await?;
            let roots = snapshot.rows(Some(&target));
            ensure!(!roots.is_empty(), "the Cluster {name} is gone");
            Ok(validity::unhealthy_rows(&roots))
        };
        self.progress.wait(reasons).await
    }

    async fn await_nodes_and_pods(&self) -> anyhow::Result<()> {
        let cluster = endpoint::connect(&self.state.cluster_kubeconfig())?;
        let nodes = Api::<Node>::all(cluster.clone());
        let pods = Api::<Pod>::namespaced(cluster, "kube-system");
        let all = ListParams::default();
        let reasons = async || {
            let (nodes, pods) = tokio::try_join!(nodes.list(&all), pods.list(&all))?;
            let of_nodes = nodes.iter().filter_map(validity::unready_node);
            let of_pods = pods.iter().filter_map(validity::unready_pod);
            Ok(of_nodes.chain(of_pods).collect())
        };
        self.progress.wait(reasons).await
    }

    fn write_kubeconfig(&mut self) -> anyhow::Result<()> {
        if self.has_written_kubeconfig() {
            return Ok(());
        }
        let path = &self.request.kubeconfig;
        let text = std::fs::read_to_string(self.state.cluster_kubeconfig())?;
        // The record comes first, or after a crash the file would look like somebody else's.
        let written = WrittenFile::new(path, &text);
        self.state
            .update(|record| record.kubeconfig = Some(written))?;
        kubeconfig::write_new(path, &text)?;
        self.progress.say(format_args!("Wrote {}", path.display()));
        Ok(())
    }

    /// Installs Slipway and the file's Providers in the new cluster, and waits for them.
    async fn install(&self, cluster: &Client) -> anyhow::Result<()> {
        let Request {
            file,
            operator,
            installation,
            ..
        } = self.request;
        let report = |applied: slipway_apply::Applied| output::warn(&applied.warnings);
        operator
            .install(cluster, installation.clone(), report)
            .await?;
        let on_wait = |obstacle: &str| self.progress.waiting(vec![obstacle.to_owned()]);
        operator
            .await_ready(cluster, installation, Duration::MAX, on_wait)
            .await?;

        let prerequisites = file.prerequisites();
        objects::apply(cluster, &prerequisites).await?;
        registered::await_ready(cluster, &prerequisites, self.progress).await?;
        self.progress.say("Slipway is installed");
        Ok(())
    }
}
