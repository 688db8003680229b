//! Installs plain CRDs on a throwaway API server.

use crate::{Error, Subject};
use http::Method;
use kube::Client;
use serde_json::Value;
use slipway_apply::{JsonRequest, RestClient, Retry, json::text};
use std::time::Duration;
use tokio::time::{Instant, sleep};

pub(crate) const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const SERVING_TIMEOUT: Duration = Duration::from_secs(60);
const POLL_PERIOD: Duration = Duration::from_millis(50);

/// Creates the CRDs, and returns once each of their versions is served.
pub async fn install_crds(client: &Client, crds: &[Value]) -> Result<(), Error> {
    let rest = RestClient::new(client.clone());
    for crd in crds {
        let request = JsonRequest {
            body: crd,
            retry: Retry::Throttled,
            ..JsonRequest::new(Method::POST, CRDS)
        };
        if let Err(error) = rest.request::<Value>(&request).await {
            return Err(Error::InvalidCrd {
                name: text(&crd["metadata"]["name"]).to_owned(),
                reason: error.to_string(),
            });
        }
    }

    let deadline = Instant::now() + SERVING_TIMEOUT;
    for subject in crds.iter().flat_map(Subject::versions_of) {
        let path = subject.resource.collection_url("");
        let request = JsonRequest::new(Method::GET, &path);
        while let Err(cause) = rest.request::<Value>(&request).await {
            if Instant::now() > deadline {
                let method = Method::GET;
                return Err(Error::Request {
                    method,
                    path: path.clone(),
                    cause,
                });
            }
            sleep(POLL_PERIOD).await;
        }
    }
    Ok(())
}
