//! One Rust actuator for servers that boot with cloud-init, compiled in and served.

use super::{space, user_data::Root};
use crate::harness::*;
use slipway_api::v1beta1::RegisteredProvider;
use slipway_operator::Key;
use slipway_provider::{
    Actuator, Conformance, Error, MachineActuator, MachineRequest, Progress, Providers, Remote,
    Server,
};
use std::{
    collections::HashSet,
    fs,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};
use tokio::net::TcpListener;

const PAUSE: Duration = Duration::from_secs(2);

/// A cloud that throttles its first launch.
#[derive(Clone, Default)]
struct Vms {
    servers: Arc<Mutex<HashSet<Key>>>,
    launches: Arc<Mutex<Vec<(Instant, String)>>>,
}

#[derive(serde::Deserialize)]
struct Config {}

impl Actuator for Vms {
    const NAME: &str = "vms";
    const KIND: &str = "Vm";
    const CLOUD_INIT_PROVIDER_ID: Option<&str> = Some("vm://{{ v1.instance_id }}");
    type Config = Config;
}

fn server(key: &Key) -> Server {
    Server::new(format!("vm://{}.{}", key.namespace(), key.name()))
}

impl MachineActuator for Vms {
    async fn find(&self, _: &Config, request: MachineRequest<'_>) -> Result<Option<Server>, Error> {
        Ok(self.servers.lock().unwrap().get(&request.key()).map(server))
    }

    async fn create(
        &self,
        _: &Config,
        request: MachineRequest<'_>,
    ) -> Result<Progress<Server>, Error> {
        let mut launches = self.launches.lock().unwrap();
        launches.push((Instant::now(), request.user_data()?.to_owned()));
        if launches.len() == 1 {
            return Err(Error::throttled(PAUSE, "slow down"));
        }
        self.servers.lock().unwrap().insert(request.key());
        Ok(Progress::Done(server(&request.key())))
    }

    async fn delete(&self, _: &Config, request: MachineRequest<'_>) -> Result<Progress<()>, Error> {
        self.servers.lock().unwrap().remove(&request.key());
        Ok(Progress::Done(()))
    }
}

impl Vms {
    fn providers(&self) -> Providers {
        Providers::default().with_machines(self.clone())
    }

    fn assert_paused_and_got_user_data(&self) {
        let launches = self.launches.lock().unwrap();
        assert!(launches[1].0 - launches[0].0 >= PAUSE);
        for (_, user_data) in launches.iter() {
            let root = Root::unpack(user_data);
            assert_eq!(root.provider_id_template(), "vm://{{ v1.instance_id }}");
            let join = root.join_configuration();
            assert!(join["discovery"]["bootstrapToken"]["token"].is_string());
        }
    }
}

fn suite(space: &Space<'_>) -> Conformance {
    let config = json!({"kind": "Vm"}).into();
    let mut suite = Conformance::new(space.client.clone(), &space.name, config);
    suite.expects_nodes = false;
    suite
}

#[tokio::test]
async fn compiled_in_it_gets_user_data_and_its_pause() {
    let space = space().await;
    let vms = Vms::default();
    suite(&space).run(|| vms.providers()).await.unwrap();
    vms.assert_paused_and_got_user_data();
}

#[tokio::test]
async fn served_under_a_services_name_it_gets_the_same() {
    let space = space().await;
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path().join("credentials");
    let mut command = slipway(&["provider", "credentials", "--host=vms.cloud.svc"]);
    command.arg(&folder);
    run(command).await.ok();
    let read = |name| fs::read_to_string(folder.join(name)).unwrap();
    let data = json!({"token": read("token"), "ca.crt": read("ca.crt")});
    let secret = json!({"metadata": {"name": "s"}, "stringData": data});
    space.create(SECRET, &secret).await.ok();

    // The manager would look the name up in DNS, so this Provider is never stored.
    let spec = json!({
        "service": {"namespace": "cloud", "name": "vms"},
        "secretRef": {"namespace": space.name, "name": "s"},
        "providerIDPrefix": "vm://",
        "cloudInit": {"providerID": Vms::CLOUD_INIT_PROVIDER_ID},
        "machines": [{"kind": "Vm"}],
    });
    let provider: RegisteredProvider =
        serde_json::from_value(object(PROVIDER, "vms", spec)).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let remote = Remote::at(&url, &provider, space.client.clone());

    let vms = Vms::default();
    let server = slipway_provider_server::Server::new(vms.providers(), &folder).unwrap();
    let suite = suite(&space);
    tokio::select! {
        () = server.run(listener, std::future::pending()) => unreachable!(),
        result = suite.run_remote(remote) => result.unwrap(),
    }
    vms.assert_paused_and_got_user_data();
}
