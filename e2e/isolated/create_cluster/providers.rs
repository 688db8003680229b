//! A cluster that needs a registered provider.

use super::admin::*;
use crate::{
    harness::*,
    providers::cloud::{Cloud, TOKEN},
};

#[tokio::test]
async fn its_provider_follows_the_cluster_in_and_out() {
    let cloud = Cloud::start().await;
    let mut admin = Admin::new(1).await;
    admin.cluster_spec = cloud.spec(json!({"host": admin.hosts.endpoint().ip()}));
    let provider = json!({
        "url": cloud.url,
        "secretRef": {"namespace": "cloud", "name": "credentials"},
        "providerIDPrefix": "cloud://",
        "clusters": [{"kind": cloud.name}],
    });
    let credentials = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"namespace": "cloud", "name": "credentials"},
        "stringData": {"token": TOKEN, "ca.crt": cloud.certificate},
    });
    admin.describe(1, &[object(PROVIDER, &cloud.name, provider), credentials]);
    admin.finish(admin.create()).await;
    let space = admin.space();
    assert!(is_ready(&space.get(PROVIDER, &cloud.name).await));
    assert_eq!(cloud.calls("clusters/create").len(), 1);

    let mut delete = admin.delete();
    delete.arg("--provider-url=typo=https://127.0.0.1:1");
    run(delete)
        .await
        .fails(1, r#"the cluster has no Provider "typo""#);
    let mut delete = admin.delete();
    delete.arg(format!("--provider-url={}={}", cloud.name, cloud.url));
    admin.finish(delete).await;
    assert_eq!(cloud.calls("clusters/delete").len(), 1);
    admin.assert_all_is_gone();
}
