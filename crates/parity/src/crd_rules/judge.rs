//! Has a real API server judge the CRDs: it must take them, and then all that the old server took.

use super::{cel, immutable_parts, keywords::schema_with, lists};
use crate::{
    Error, Learned, LearnedKind, Server, Subject,
    explore::{Trial, messages},
    install_crds,
    local::CRDS,
};
use futures::future::try_join_all;
use http::Method;
use kube::Client;
use serde_json::{Value, json};
use slipway_apply::{JsonRequest, RequestError, RestClient, Retry, json::text, split_api_version};
use slipway_core::field_rules::{Check, Rule};
use slipway_operator::KubernetesVersion;
use std::{collections::BTreeSet, slice, sync::Arc};

const STAND_IN_GROUP: &str = "probe.example.com";
const MAX_REPLIES: usize = 300;
/// The API server adds this cause, with no field, when a keyword's fault keeps it from running CEL.
const CEL_SKIPPED: &str = "some validation rules were not checked";

/// Writes the rules into the `crds` that they were learned for, and returns a note for each that
/// had to be left out.
///
/// `judge` is a throwaway API server, at the release that the CRDs are for. They are installed there.
pub async fn write_rules(
    crds: &mut [Value],
    learned: &Learned,
    judge: &Client,
) -> Result<Vec<String>, Error> {
    let pairs = crds.iter_mut().zip(&learned.kinds);
    let notes = try_join_all(pairs.map(|(crd, learned)| write_into(crd, learned, judge))).await?;
    Ok(notes.concat())
}

async fn write_into(
    crd: &mut Value,
    learned: &LearnedKind,
    judge: &Client,
) -> Result<Vec<String>, Error> {
    let Some(mut subject) = Subject::versions_of(crd).into_iter().next() else {
        return Ok(Vec::new());
    };
    // A client sends back what the server gave it, with Go's empty values.
    let as_sent_back = |trial: &Arc<Trial>| {
        let mut reply = subject.content_of(trial.answer.accepted()?);
        reply["apiVersion"] = trial.request["apiVersion"].clone();
        Some(reply)
    };
    let replies: Vec<Value> = learned
        .accepted
        .iter()
        .filter_map(as_sent_back)
        .take(MAX_REPLIES)
        .collect();
    let requests = learned.accepted.iter().map(|trial| &trial.request);
    let accepted: Vec<&Value> = requests.chain(&replies).collect();
    let mut notes = Vec::new();
    for list in lists::relax(&mut subject, &accepted) {
        notes.push(format!(
            "{list} is atomic, since the server takes items with a missing or repeated key"
        ));
    }

    let stand_in = in_stand_in_group(crd);
    let draft = Draft {
        crd: &stand_in,
        subject: &subject,
        judge: RestClient::new(judge.clone()),
    };
    let parts = immutable_parts::split(&subject, &learned.rules, &mut notes);
    let mut rules = draft.valid_rules(&parts, &mut notes).await?;
    install_crds(judge, slice::from_ref(&draft.with(&rules))).await?;
    let versions = Subject::versions_of(&stand_in);
    drop_refuting(judge, &versions, &accepted, &mut rules, &mut notes).await?;

    *crd = with_schema(crd, &schema_with(&subject, &rules));
    let kind = &learned.kind;
    Ok(notes.iter().map(|note| format!("{kind}: {note}")).collect())
}

/// The judge may have the CRD's own group built in, which would hide the CRD.
fn in_stand_in_group(crd: &Value) -> Value {
    let mut crd = crd.clone();
    let plural = text(&crd["spec"]["names"]["plural"]);
    crd["metadata"] = json!({"name": format!("{plural}.{STAND_IN_GROUP}")});
    crd["spec"]["group"] = json!(STAND_IN_GROUP);
    crd
}

fn with_schema(crd: &Value, schema: &Value) -> Value {
    let mut crd = crd.clone();
    for version in crd["spec"]["versions"].as_array_mut().into_iter().flatten() {
        version["schema"]["openAPIV3Schema"] = schema.clone();
    }
    crd
}

struct Draft<'a> {
    crd: &'a Value,
    subject: &'a Subject,
    judge: RestClient,
}

impl Draft<'_> {
    fn with(&self, rules: &[Rule]) -> Value {
        with_schema(self.crd, &schema_with(self.subject, rules))
    }

    /// The rules that the API server lets a CRD have. It limits the cost of CEL, for one.
    async fn valid_rules(
        &self,
        rules: &[Rule],
        notes: &mut Vec<String>,
    ) -> Result<Vec<Rule>, Error> {
        let is_cel = |rule: &Rule| cel::translate(self.subject, rule).is_some();
        let mut rules = rules.to_vec();
        if !self.release().await?.has_cel_rules() {
            let left_out = rules.extract_if(.., |rule| is_cel(rule));
            notes.extend(
                left_out.map(|rule| format!("{rule}, but this Kubernetes has no CEL rules")),
            );
        }
        // Limits on sizes lower the cost of CEL, so they go in before it.
        rules.sort_by_key(is_cel);

        // Whatever is refused is halved, until the rules at fault stand alone.
        let mut kept = Vec::new();
        let mut pending = vec![&rules[..]];
        while let Some(batch) = pending.pop() {
            match (self.objection(&[&kept, batch].concat()).await?, batch) {
                (None, _) | (_, []) => kept.extend_from_slice(batch),
                (Some(objection), [rule]) => notes.push(format!("{rule}, but {objection}")),
                (Some(_), _) => {
                    let (first, second) = batch.split_at(batch.len() / 2);
                    pending.extend([second, first]);
                }
            }
        }
        Ok(kept)
    }

    async fn release(&self) -> Result<KubernetesVersion, Error> {
        let info = self.send(Method::GET, "/version", &Value::Null).await?;
        Ok(text(&info["gitVersion"]).parse().unwrap_or_default())
    }

    /// Why the API server would not take the CRD with these rules, if it would not.
    async fn objection(&self, rules: &[Rule]) -> Result<Option<&'static str>, Error> {
        let url = format!("{CRDS}?dryRun=All");
        match self.send(Method::POST, &url, &self.with(rules)).await {
            Ok(_) => Ok(None),
            Err(Error::Request {
                cause: RequestError::Refused { code, body, .. },
                ..
            }) if code == 422 => Ok(Some(if body.contains("cost") {
                "that would cost more CEL than a CRD may have"
            } else {
                "a CRD cannot say so of this field"
            })),
            Err(error) => Err(error),
        }
    }

    async fn send(&self, method: Method, url: &str, body: &Value) -> Result<Value, Error> {
        let request = JsonRequest {
            body,
            retry: Retry::Throttled,
            ..JsonRequest::new(method.clone(), url)
        };
        match self.judge.request(&request).await {
            Ok(reply) => Ok(reply.body),
            Err(cause) => Err(Error::Request {
                method,
                path: url.to_owned(),
                cause,
            }),
        }
    }
}

/// Drops the rules for which the installed CRD refuses an accepted request. They passed in Rust, but
/// CEL and Go's regular expressions may differ from it in a detail.
async fn drop_refuting(
    judge: &Client,
    versions: &[Subject],
    accepted: &[&Value],
    rules: &mut Vec<Rule>,
    notes: &mut Vec<String>,
) -> Result<(), Error> {
    let server = Server::local(judge.clone());
    let faulted_fields = async |subject: &Subject, request: &Value| {
        let object = subject.resource.with_type_meta(request.clone());
        let answer = server.create(subject, &object).await?;
        let causes = answer
            .causes()
            .iter()
            .filter(|cause| !cause.field.is_empty() && !cause.message.contains(CEL_SKIPPED));
        let fields = causes.map(|cause| messages::locate(subject, request, cause).pattern());
        Ok::<_, Error>(fields.collect::<Vec<_>>())
    };
    let mut asked = Vec::new();
    for subject in versions {
        let own = accepted.iter().filter(|request| {
            split_api_version(text(&request["apiVersion"])).1 == subject.resource.version
        });
        asked.extend(own.map(|request| faulted_fields(subject, request)));
    }

    for field in BTreeSet::from_iter(try_join_all(asked).await?.concat()) {
        let is_at_fault = |rule: &mut Rule| match rule.check {
            Check::Default(_) | Check::Immutable | Check::FixedOnceSet => false,
            Check::Needs(_) | Check::ValueNeeds(..) => rule.field.parent() == field,
            _ => rule.field == field,
        };
        let dropped: Vec<Rule> = rules.extract_if(.., is_at_fault).collect();
        if dropped.is_empty() {
            notes.push(format!(
                "the CRD's type for {field} refuses a value that the server accepts"
            ));
        }
        notes.extend(
            dropped
                .iter()
                .map(|rule| format!("{rule}, but in a CRD that refuses too much")),
        );
    }
    Ok(())
}
