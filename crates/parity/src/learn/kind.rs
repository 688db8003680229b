//! Learns the rules of one kind, step by step.

use super::{
    defaults, evidence::Evidence, exclusion, immutability, inquiry::Inquiry, lengths, notes,
    numbers, presence, privacy::PrivateWords, sizes, strings, updates,
};
use crate::{
    Error, Sampler, Server, Shape, Subject,
    explore::{Prober, Trial, grow},
    structure,
};
use futures::future::try_join_all;
use serde_json::{Value, json};
use slipway_core::{
    FieldRules, Location,
    field_rules::{Check, Rule},
};
use std::sync::Arc;

const MAX_STORED_SAMPLES: usize = 12;

/// What was learned of one kind. Its paths are those of the stored version.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LearnedKind {
    /// The kind's name.
    pub kind: String,
    /// The rules that were confirmed, and that nothing refuted. Defaults come first.
    pub rules: Vec<Rule>,
    /// One line for each thing that the server does and no rule says.
    pub notes: Vec<String>,
    /// The creates that the server accepted. They may hold stored values.
    pub(crate) accepted: Vec<Arc<Trial>>,
}

pub(super) async fn learn(
    server: &Server,
    crd: &Value,
    samples: &[Value],
) -> Result<LearnedKind, Error> {
    let versions = Subject::versions_of(crd);
    let Some((subject, others)) = versions.split_first() else {
        return Ok(LearnedKind::default());
    };
    let own_structure = structure(&subject.schema);
    let mut alike = others.to_vec();
    alike.retain(|other| structure(&other.schema) == own_structure);

    server.check(subject).await?;
    let mut sampler = Sampler::new(subject, MAX_STORED_SAMPLES);
    server
        .stored(subject, |object| sampler.offer(object))
        .await?;
    let stored = sampler.finish();

    let prober = Prober::new(server, subject);
    let (mut starts, unused) = own_samples(subject, &alike, samples);
    starts.extend(stored.iter().cloned());
    let examples = grow(&prober, &starts).await?;
    let inquiry = Inquiry::new(&prober, &examples, &stored);

    let patterns = subject.patterns();
    let by_field = patterns
        .iter()
        .map(|pattern| value_rules(&inquiry, pattern));
    let mut proposed = try_join_all(by_field).await?.concat();
    proposed.extend(presence::propose(&inquiry).await?);
    proposed.extend(exclusion::propose(&inquiry).await?);

    let mut trials = prober.trials();
    for other in &alike {
        trials.extend(repeat_at(other, &inquiry, &proposed).await?);
    }
    let changes = updates::try_changes(&inquiry).await?;
    trials.extend(prober.trials());

    let evidence = Evidence::new(trials);
    let defaults = defaults::infer(subject, &evidence, server.namespace());
    let mut rules = evidence.unrefuted(defaults, proposed);
    let mut notes = hold_to_stored(server, subject, &mut rules).await?;
    rules = tidied(rules);

    let table = FieldRules::from(rules.clone());
    let rewritten = defaults::rewritten(subject, &evidence, &table);
    let unstable = defaults::with_refilled(&rewritten, &rules);
    rules.extend(immutability::infer(subject, &changes, &unstable));
    if unused > 0 {
        let version = &subject.resource.version;
        notes.push(format!(
            "{unused} of the samples were not used. Give them at {version}"
        ));
    }
    notes.extend(notes::of_examples(&examples));
    let private = PrivateWords::new(&stored, &subject.schema);
    notes.extend(notes::of_replies(&evidence, &rewritten, &private));
    notes.extend(notes::of_refusals(subject, &evidence, &table, &private));
    notes.extend(notes::of_changes(&changes, &rules));

    let kind = subject.resource.kind.clone();
    Ok(LearnedKind {
        notes: notes.iter().map(|note| format!("{kind}: {note}")).collect(),
        kind,
        rules,
        accepted: evidence.into_accepted(),
    })
}

/// The samples of this kind, at any version that has the stored one's schema, and how many are at
/// another.
fn own_samples(subject: &Subject, alike: &[Subject], samples: &[Value]) -> (Vec<Value>, usize) {
    let is_at = |sample: &Value, version: &Subject| {
        sample["apiVersion"] == version.resource.api_version
            && sample["kind"] == version.resource.kind
    };
    let mut own = samples.to_vec();
    own.retain(|sample| is_at(sample, subject) || alike.iter().any(|other| is_at(sample, other)));
    let all = samples
        .iter()
        .filter(|sample| sample["kind"] == subject.resource.kind);
    let unused = all.count() - own.len();
    (own, unused)
}

/// The rules about what one field holds.
async fn value_rules(inquiry: &Inquiry<'_>, pattern: &Location) -> Result<Vec<Rule>, Error> {
    let Some(site) = inquiry.site_of(pattern) else {
        return Ok(Vec::new());
    };
    let shape = inquiry.subject.shape_at(pattern);
    let mut checks = Vec::new();
    if matches!(shape, Shape::Text | Shape::IntOrText) {
        checks.extend(strings::propose(inquiry, &site).await?);
        if !matches!(checks.last(), Some(Check::Enum(_))) {
            checks.extend(lengths::propose(inquiry, &site).await?);
        }
    }
    match shape {
        Shape::Integer | Shape::Number | Shape::IntOrText => {
            checks.extend(numbers::propose(inquiry, &site).await?);
        }
        Shape::List | Shape::Map => checks.extend(sizes::propose(inquiry, &site).await?),
        // No rule is about a boolean, but its other value is evidence for those about its siblings.
        Shape::Boolean => {
            inquiry.ask(&site, json!(false)).await?;
        }
        _ => {}
    }
    let rule = |check| Rule {
        field: pattern.clone(),
        check,
    };
    Ok(checks.into_iter().map(rule).collect())
}

/// Repeats at another version the examples, and a refusal for each rule. One CRD has one set of
/// rules, so they must hold at every version that it serves.
async fn repeat_at(
    version: &Subject,
    inquiry: &Inquiry<'_>,
    rules: &[Rule],
) -> Result<Vec<Arc<Trial>>, Error> {
    let mut refused = inquiry.prober.trials();
    refused.retain(|trial| trial.answer.is_invalid());
    refused
        .sort_by_cached_key(|trial| (trial.answer.causes().len(), trial.request.to_string().len()));

    let mut requests: Vec<&Value> = inquiry.examples.all().collect();
    for rule in rules {
        let mut breaking = refused.iter().map(|trial| &trial.request);
        requests.extend(breaking.find(|request| !rule.faults(request).is_empty()));
    }
    let prober = Prober::new(inquiry.prober.server, version);
    let ask = async |request: &Value| {
        let request = version.resource.with_type_meta(request.clone());
        prober.ask(&request).await
    };
    try_join_all(requests.into_iter().map(ask)).await
}

/// Drops each rule that would keep a stored object from being updated, or change it.
async fn hold_to_stored(
    server: &Server,
    subject: &Subject,
    rules: &mut Vec<Rule>,
) -> Result<Vec<String>, Error> {
    let mut notes = Vec::new();
    let check = |object: Value| {
        rules.retain(|rule| {
            let is_kept = match rule.check {
                Check::Default(_) => {
                    let mut defaulted = object.clone();
                    rule.apply_default(&mut defaulted);
                    defaulted == object
                }
                _ => rule.faults(&object).is_empty(),
            };
            if !is_kept {
                notes.push(format!("{rule}, but not in every stored object"));
            }
            is_kept
        });
    };
    server.stored(subject, check).await?;
    Ok(notes)
}

/// Puts defaults first and the rest by field, and keeps only the first of a field's forms.
fn tidied(mut rules: Vec<Rule>) -> Vec<Rule> {
    let is_form = |rule: &Rule| matches!(rule.check, Check::Format(..) | Check::Pattern(_));
    rules.sort_by_key(|rule| {
        let is_default = matches!(rule.check, Check::Default(_));
        (
            !is_default,
            rule.field.clone(),
            rule.check != Check::Required,
        )
    });
    rules.dedup();
    rules.dedup_by(|later, first| later.field == first.field && is_form(later) && is_form(first));
    rules
}
