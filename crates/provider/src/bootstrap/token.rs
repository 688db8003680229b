//! Bootstrap tokens, which are Secrets in the workload cluster's `kube-system`.
//!
//! A Machine's token is found by the Machine's namespace and name, so no object has to record it,
//! and a restored Machine or another manager finds it too. The cluster deletes an expired one.

use super::digest::sha256;
use crate::Error;
use data_encoding::HEXLOWER;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, Client,
    api::{DeleteParams, ObjectMeta, Patch, PatchParams, PostParams},
};
use ring::rand::{SecureRandom, SystemRandom};
use serde_json::json;
use slipway_operator::Key;

const LIFETIME: SignedDuration = SignedDuration::from_mins(15);
/// A token is renewed once it has less than this left. That is twice the longest backoff.
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_mins(10);
const SINGLE_JOIN_LIFETIME: SignedDuration = SignedDuration::from_mins(10);
/// The group that kubeadm allows to register Nodes.
const GROUP: &str = "system:bootstrappers:kubeadm:default-node-token";
/// How many IDs one Machine may try. An ID has only six digits, so two Machines may want the same.
const CANDIDATES: usize = 3;

/// Creates a token for a join that starts at once, and returns it as `ID.SECRET`. It is neither
/// renewed nor revoked, so this needs only the right to create Secrets.
pub async fn create_for_one_join(workload: &Client, provider_id: &str) -> Result<String, Error> {
    let description = format!("For {provider_id}");
    create(
        workload,
        &random_hex::<3>()?,
        &description,
        SINGLE_JOIN_LIFETIME,
    )
    .await
}

/// As [`create_for_one_join`], for a join that may take this long.
pub async fn create_lasting(
    workload: &Client,
    machine: &Key,
    lifetime: SignedDuration,
) -> Result<String, Error> {
    let description = format!("For the member {machine}");
    create(workload, &random_hex::<3>()?, &description, lifetime).await
}

/// Returns the Machine's token, which is renewed if it exists and created if not.
pub(super) async fn ensure(workload: &Client, machine: &Key) -> Result<String, Error> {
    let search = search(workload, machine).await?;
    if let Some(token) = search.own {
        extend(workload, &token).await?;
        return Ok(format!(
            "{}.{}",
            value(&token, "token-id"),
            value(&token, "token-secret")
        ));
    }
    let Some(id) = search.free_id else {
        return Err(Error::retryable(
            "every ID for its bootstrap token is taken",
        ));
    };
    create(workload, &id, &description(machine), LIFETIME).await
}

/// Keeps the Machine's token from expiring. Returns whether it has one.
pub async fn renew(workload: &Client, machine: &Key) -> Result<bool, Error> {
    let Some(token) = search(workload, machine).await?.own else {
        return Ok(false);
    };
    extend(workload, &token).await?;
    Ok(true)
}

/// Deletes the Machine's token, if it has one.
pub async fn revoke(workload: &Client, machine: &Key) -> Result<(), Error> {
    let Some(token) = search(workload, machine).await?.own else {
        return Ok(());
    };
    let name = Key::of(&token);
    match secrets(workload)
        .delete(name.name(), &DeleteParams::default())
        .await
    {
        Ok(_) => Ok(()),
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        Err(error) => Err(failed("revoke", &error)),
    }
}

#[derive(Default)]
struct Search {
    own: Option<Secret>,
    free_id: Option<String>,
}

async fn search(workload: &Client, machine: &Key) -> Result<Search, Error> {
    let mut search = Search::default();
    let hash = sha256(machine.to_string().as_bytes());
    for attempt in 0..CANDIDATES {
        let id = &hash[6 * attempt..6 * (attempt + 1)];
        let found = secrets(workload).get_opt(&secret_name(id)).await;
        match found.map_err(|error| failed("read", &error))? {
            Some(token) if value(&token, "description") == description(machine) => {
                search.own = Some(token);
                break;
            }
            Some(_) => {}
            // The search goes on, since this ID may have been taken when the token was made.
            None => {
                search.free_id.get_or_insert_with(|| id.to_owned());
            }
        }
    }
    Ok(search)
}

async fn create(
    workload: &Client,
    id: &str,
    description: &str,
    lifetime: SignedDuration,
) -> Result<String, Error> {
    let secret = random_hex::<8>()?;
    let data = [
        ("token-id", id),
        ("token-secret", &secret),
        ("expiration", &expiration(lifetime)),
        ("description", description),
        ("usage-bootstrap-authentication", "true"),
        ("usage-bootstrap-signing", "true"),
        ("auth-extra-groups", GROUP),
    ];
    let data = data.map(|(key, value)| (key.to_owned(), value.to_owned()));
    let token = Secret {
        metadata: ObjectMeta {
            name: Some(secret_name(id)),
            ..ObjectMeta::default()
        },
        type_: Some("bootstrap.kubernetes.io/token".to_owned()),
        string_data: Some(data.into()),
        ..Secret::default()
    };
    let created = secrets(workload)
        .create(&PostParams::default(), &token)
        .await;
    created.map_err(|error| failed("create", &error))?;
    Ok(format!("{id}.{secret}"))
}

async fn extend(workload: &Client, token: &Secret) -> Result<(), Error> {
    let expires = value(token, "expiration").parse::<Timestamp>();
    if expires.is_ok_and(|expires| expires > Timestamp::now() + RENEWAL_MARGIN) {
        return Ok(());
    }
    let name = Key::of(token);
    let patch = Patch::Merge(json!({"stringData": {"expiration": expiration(LIFETIME)}}));
    let patched = secrets(workload)
        .patch(name.name(), &PatchParams::default(), &patch)
        .await;
    patched.map_err(|error| failed("renew", &error))?;
    Ok(())
}

/// A refusal may quote the Secret, so the error gives only its status code.
fn failed(verb: &str, error: &kube::Error) -> Error {
    let failure = format!("cannot {verb} a bootstrap token in kube-system");
    match error {
        kube::Error::Api(status) if status.code == 403 => Error::retryable(format!(
            "{failure}: HTTP 403; in the manager's own cluster, bind the ClusterRole \
             slipway-bootstrap-tokens to its ServiceAccount in that namespace"
        )),
        kube::Error::Api(status) => Error::retryable(format!("{failure}: HTTP {}", status.code)),
        _ => Error::retryable(failure),
    }
}

fn secrets(workload: &Client) -> Api<Secret> {
    Api::namespaced(workload.clone(), "kube-system")
}

fn secret_name(id: &str) -> String {
    format!("bootstrap-token-{id}")
}

fn description(machine: &Key) -> String {
    format!("For the Machine {machine}")
}

fn expiration(lifetime: SignedDuration) -> String {
    format!("{:.0}", Timestamp::now() + lifetime)
}

fn value(token: &Secret, key: &str) -> String {
    let bytes = token.data.as_ref().and_then(|data| data.get(key));
    bytes.map_or_else(String::new, |bytes| {
        String::from_utf8_lossy(&bytes.0).into_owned()
    })
}

/// This many random bytes, in hexadecimal.
pub(crate) fn random_hex<const BYTES: usize>() -> Result<String, Error> {
    let mut random = [0; BYTES];
    SystemRandom::new()
        .fill(&mut random)
        .map_err(|_| Error::retryable("the system gave no random numbers"))?;
    Ok(HEXLOWER.encode(&random))
}
