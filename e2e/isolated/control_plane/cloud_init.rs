//! A cluster on a provider of the protocol. Its servers boot with cloud-init, and are handed the
//! keys.

use super::{
    cloud::Cloud,
    fixture::{Fixture, NAME, OLD},
    hosts::{Host, JoinFault, Member, files_of},
    keys, repair,
};
use crate::harness::*;
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use std::{fs, sync::Arc};
use tokio::{io::AsyncReadExt, net::TcpStream};
use tokio_rustls::TlsConnector;

const FOLDER: &str = "var/lib/slipway-bootstrap";

#[tokio::test]
async fn a_cluster_is_built_repaired_and_deleted_with_cloud_init() {
    let site = Site::bare().await;
    let fixture = Fixture::start(&site, 3).await;
    let cloud = Cloud::start(&fixture).await;
    cloud.state().is_slow = true;
    fixture.bind_role().await;
    fixture.create(&cloud.provider()).await;

    the_listener_refuses_all_but_the_manager(&fixture, &cloud).await;
    fixture.hosts.hold("init");
    cloud.state().is_slow = false;
    fixture.await_runs("init", 1).await;
    a_learner_that_never_starts_is_replaced_at_its_deadline(&fixture).await;

    let members = fixture.await_ready(3, OLD).await;
    assert!(cloud.state().servers.keys().eq(&members));
    repair::a_dead_member_is_replaced(&fixture).await;
    keys::assert_members_have_the_keys(&fixture).await;
    no_user_data_has_a_key_of_the_cluster(&fixture, &cloud).await;
    fixture.assert_safe_resets(1);

    fixture.space.delete(CLUSTER, NAME).await.ok();
    fixture.space.await_gone(CLUSTER, NAME).await;
    assert!(cloud.state().servers.is_empty());
    assert_eq!(fixture.hosts.count("init"), 1);
}

/// Here the manager cannot ask the server how kubeadm has ended. The first member must be held.
async fn a_learner_that_never_starts_is_replaced_at_its_deadline(fixture: &Fixture<'_>) {
    fixture.change(json!({"joinTimeoutSeconds": 10})).await.ok();
    fixture.hosts.fail_next_join(JoinFault::NeverStarts);
    fixture.hosts.release("init");
    let has_learner = |members: &[Member]| members.len() == 2;
    let members = fixture.await_members("a learner", has_learner).await;
    let learner = members.iter().find(|member| member.is_learner).unwrap();
    let mut machines = fixture.machines().await;
    machines.retain(|machine| members.iter().all(|member| member.name != *machine));
    fixture
        .change(json!({"joinTimeoutSeconds": null}))
        .await
        .ok();

    let is_removed = |members: &[Member]| !members.contains(learner);
    fixture.await_members("its removal", is_removed).await;
    let machine = machines.first().unwrap();
    fixture.space.await_gone(MACHINE, machine).await;
}

/// The cloud must be slow, so that the manager has not come first.
async fn the_listener_refuses_all_but_the_manager(fixture: &Fixture<'_>, cloud: &Cloud) {
    eventually("a server", async || !cloud.state().servers.is_empty()).await;
    let host = cloud.state().servers.values().next().unwrap().clone();
    let own = fs::read_to_string(host.file(FOLDER).join("server.pem")).unwrap();

    let names = ["manager.hand-over.invalid".to_owned()];
    let lookalike = rcgen::generate_simple_self_signed(names).unwrap();
    let lookalike = lookalike.cert.pem() + &lookalike.signing_key.serialize_pem();
    let of_cluster = fixture.secret("ca", "tls.crt").await + &fixture.secret("ca", "tls.key").await;
    for (identity, alert) in [
        (None, "CertificateRequired"),
        (Some(&lookalike), "UnknownCA"),
        (Some(&of_cluster), "UnknownCA"),
        // Whoever can read the user data has this one.
        (Some(&own), "UnknownCA"),
    ] {
        let refusal = greeting(&host, &own, identity).await.unwrap_err();
        assert!(refusal.to_string().contains(alert), "{refusal}");
    }
    assert!(fixture.hosts.calls().is_empty() && !host.pki("ca.key").exists());
}

async fn no_user_data_has_a_key_of_the_cluster(fixture: &Fixture<'_>, cloud: &Cloud) {
    let all = cloud.state().user_data.clone();
    assert!(all.len() >= 3);
    for user_data in all {
        let files = files_of(&user_data);
        for (path, content) in &files {
            let is_listeners = *path == format!("{FOLDER}/server.pem");
            assert!(is_listeners || !content.contains("PRIVATE KEY"), "{path}");
        }
        let contents: String = files.into_values().collect();
        keys::assert_has_no_key(fixture, &(contents + &user_data)).await;
    }
}

/// The byte that the listener sends to a caller that it accepts. Both `server` and `identity` are
/// a certificate and its key, in PEM.
async fn greeting(host: &Host, server: &str, identity: Option<&String>) -> std::io::Result<u8> {
    let certificate = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(certificate(server)).unwrap();
    let builder = ClientConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots);
    let config = match identity {
        None => builder.with_no_client_auth(),
        Some(pem) => {
            let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).unwrap();
            let chain = vec![certificate(pem)];
            builder.with_client_auth_cert(chain, key).unwrap()
        }
    };

    let connect = async || TcpStream::connect((host.address, 2379)).await;
    let socket = until("the listener", connect, Result::is_ok).await?;
    let name = "server.hand-over.invalid".try_into().unwrap();
    let connector = TlsConnector::from(Arc::new(config));
    connector.connect(name, socket).await?.read_u8().await
}
