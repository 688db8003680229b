//! Servers on loopback that can become the members of one cluster.
//!
//! Each host has an address 127.x.y.z and a root folder of its own, and an SSH daemon. Its kubeadm
//! and its kubelet are stand-ins that run in the test. They have the real kubeadm check the
//! configuration and issue the certificates, and they run a real etcd on each member. To save CPU,
//! one real API server answers for all members. `hack/lab` has hosts on which everything is real.

mod api_server;
mod boot;
mod client;
mod etcd;
mod forward;
mod host;
mod kubeadm;
mod kubelet;
mod manifests;
mod real_kubeadm;
mod stand_in;
mod uploads;

pub use boot::files_of;
pub use client::Client;
pub use etcd::Member;
pub use host::Host;
pub use kubeadm::JoinFault;
pub use manifests::parse_one;
pub use uploads::DAEMON_SET;

use crate::{harness::*, isolated::ssh::sshd};
use api_server::ApiServer;
use real_kubeadm::RealKubeadm;
use slipway_testenv::ControlPlane;
use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fs,
    net::{Ipv4Addr, SocketAddr},
    ops::Deref,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};
use tokio::{sync::watch, task::JoinSet};

/// The minor version of the real kubeadm and API server.
const MINOR: u32 = 34;

pub const HOST: Kind = Kind {
    name: "Host",
    ..CLUSTER
};

/// The owner of a [`Rack`]. Dropping it stops everything that runs there.
pub struct Hosts(Arc<Rack>);

/// The hosts, and the load balancer in front of them.
pub struct Rack {
    programs: PathBuf,
    dir: PathBuf,
    subnet: [u8; 2],
    hosts: Mutex<Vec<Arc<Host>>>,
    api_server: Mutex<Option<ApiServer>>,
    calls: Mutex<Vec<Call>>,
    faults: Mutex<VecDeque<JoinFault>>,
    held: watch::Sender<BTreeSet<&'static str>>,
    /// A change cuts every connection between etcd's members.
    peer_cuts: watch::Sender<()>,
    tasks: Mutex<JoinSet<()>>,
}

/// One run of a host's kubeadm.
#[derive(Clone, Debug)]
pub struct Call {
    pub host: String,
    /// Such as `init`, `join`, `upgrade`, `certs` or `reset`.
    pub command: String,
    /// Whether etcd had the host as a member when the run began.
    pub was_member: bool,
    /// How many voters it had then.
    pub voters: usize,
}

impl Hosts {
    /// Starts `count` hosts. The site lends its programs and its scratch folder, and nothing else.
    pub async fn start(site: &Site, count: usize) -> Self {
        let subnet = [fastrand::u8(1..), fastrand::u8(..)];
        let folder = format!("hosts-{}-{}", subnet[0], subnet[1]);
        let dir = site.control_plane.dir().join(folder);
        fs::create_dir(&dir).unwrap();
        let hosts = Self(Arc::new(Rack {
            programs: find_programs(site).await,
            dir,
            subnet,
            hosts: Mutex::default(),
            api_server: Mutex::default(),
            calls: Mutex::default(),
            faults: Mutex::default(),
            held: watch::Sender::default(),
            peer_cuts: watch::Sender::default(),
            tasks: Mutex::default(),
        }));
        api_server::start_balancers(&hosts).await;
        hosts.spawn(kubelet::collect_orphaned_pods(hosts.0.clone()));
        for _ in 0..count {
            hosts.add().await;
        }
        hosts
    }
}

/// The folder of etcd, kube-apiserver and kubeadm.
async fn find_programs(site: &Site) -> PathBuf {
    let folder_of = |plane: &ControlPlane| plane.kubectl_path().parent().unwrap().to_owned();
    let folder = if site.minor() == MINOR {
        folder_of(&site.control_plane)
    } else {
        let builder = ControlPlane::builder().kubernetes_version(&format!("1.{MINOR}"));
        folder_of(&builder.start().await.unwrap())
    };
    assert!(
        folder.join("kubeadm").exists(),
        "these tests need kubeadm in {folder:?}, as conda-forge's kubernetes-server has it"
    );
    folder
}

impl Deref for Hosts {
    type Target = Arc<Rack>;

    fn deref(&self) -> &Arc<Rack> {
        &self.0
    }
}

impl Drop for Hosts {
    fn drop(&mut self) {
        self.tasks.lock().unwrap().abort_all();
        self.api_server.lock().unwrap().take();
        for host in self.all() {
            host.power_off();
        }
        if std::thread::panicking() {
            eprintln!("--- kubeadm's runs\n{:#?}", self.calls());
            for host in self.all() {
                host.print_logs();
            }
        }
    }
}

impl Rack {
    /// Starts one more host. They are named `host-1`, `host-2` and so on.
    pub async fn add(self: &Arc<Self>) -> Arc<Host> {
        let host = {
            let mut hosts = self.hosts.lock().unwrap();
            let number = u8::try_from(hosts.len() + 1).unwrap();
            let name = format!("host-{number}");
            let host = Arc::new(Host::new(&name, self.address(number), &self.dir));
            hosts.push(host.clone());
            host
        };
        host.start(self).await;
        host
    }

    pub fn all(&self) -> Vec<Arc<Host>> {
        self.hosts.lock().unwrap().clone()
    }

    /// The host whose kubelet registered this Node.
    pub fn of_node(&self, node: &str) -> Arc<Host> {
        let has_node = |host: &Arc<Host>| host.node_name().as_deref() == Some(node);
        let found = self.all().into_iter().find(has_node);
        found.unwrap_or_else(|| panic!("no host is the Node {node}"))
    }

    /// Where the load balancer listens.
    pub fn endpoint(&self) -> SocketAddr {
        (self.address(250), 6443).into()
    }

    /// The Secret `ssh-key`, and a Host for each server.
    pub fn objects(&self) -> Vec<Value> {
        let line_ending = russh::keys::ssh_key::LineEnding::LF;
        let key = sshd::key(host::CLIENT_KEY).to_openssh(line_ending).unwrap();
        let mut objects = vec![json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "ssh-key"},
            "stringData": {"ssh-privatekey": key.as_str()},
        })];
        objects.extend(self.all().iter().map(|host| host.object()));
        objects
    }

    /// An administrator's view of a namespace in the hosts' cluster. It bypasses the balancer.
    pub fn workload(&self, namespace: &str) -> Space<'_, Self> {
        Space {
            site: self,
            client: self.client().expect("no host has run kubeadm init").0,
            name: namespace.to_owned(),
        }
    }

    /// Whether `kubeadm init` has made a cluster that still has a member's data.
    pub fn has_cluster(&self) -> bool {
        self.client().is_some()
    }

    /// etcd's members, by its own account. It is empty if no member answers.
    pub async fn members(&self) -> Vec<Member> {
        etcd::members(self).await.unwrap_or_default()
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    /// How many runs of this command of kubeadm have begun.
    pub fn count(&self, command: &str) -> usize {
        let calls = self.calls();
        calls.iter().filter(|call| call.command == command).count()
    }

    /// Makes this command of kubeadm wait before it does anything, until [`Rack::release`].
    pub fn hold(&self, command: &'static str) {
        self.held.send_if_modified(|held| held.insert(command));
    }

    pub fn release(&self, command: &'static str) {
        self.held.send_if_modified(|held| held.remove(command));
    }

    /// Queues a fault for a member's join. Each join takes one, on whichever host it runs.
    pub fn fail_next_join(&self, fault: JoinFault) {
        self.faults.lock().unwrap().push_back(fault);
    }

    /// What the real kubeadm would pull for this version, by the last part of each name.
    pub async fn images(&self, version: &str) -> BTreeMap<String, String> {
        let cluster = json!({
            "apiVersion": "kubeadm.k8s.io/v1beta4",
            "kind": "ClusterConfiguration",
            "kubernetesVersion": version,
        });
        let kubeadm = RealKubeadm {
            rack: self,
            host: &self.all()[0],
            cluster: &cluster,
        };
        kubeadm.images().await.unwrap()
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.programs.join(name)
    }

    /// A scratch folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    fn address(&self, number: u8) -> Ipv4Addr {
        Ipv4Addr::new(127, self.subnet[0], self.subnet[1], number)
    }

    fn client(&self) -> Option<Client> {
        let api_server = self.api_server.lock().unwrap();
        api_server.as_ref().map(|server| server.client.clone())
    }

    /// The members that a balancer's health check would pass.
    fn serving(&self) -> Vec<Arc<Host>> {
        let mut hosts = self.all();
        hosts.retain(|host| host.is_serving());
        hosts
    }

    async fn await_release(&self, command: &str) {
        let mut held = self.held.subscribe();
        held.wait_for(|held| !held.contains(command)).await.unwrap();
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.lock().unwrap().spawn(task);
    }
}
