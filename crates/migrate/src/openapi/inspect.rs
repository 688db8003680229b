//! Asks the running server what its document does not say. It only reads.

use super::{
    draft::{Draft, DraftVersion},
    field_path::{FieldPath, ScalarField, scalar_text},
    kind_version::KindVersion,
    scale::Scaled,
    selectors::label,
    table::Table,
};
use crate::{
    api::{Api, concurrently},
    error::{ApiError, Error},
    object::{items, name, namespace, resource_version},
};
use http::Method;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use slipway_apply::{JsonRequest, Resource, RestClient, Retry, escaped};
use std::{collections::BTreeSet, iter};

const MAX_SAMPLES: usize = 200;
const MAX_SCALES: usize = 20;
/// How many fields of a kind are tried as selectors, at each version.
const MAX_SELECTORS: usize = 250;
/// Neither a field's name nor a value that any object has.
const NONSENSE: &str = "slipway-probe";
const JSON: &str = "application/json";
/// An old server has only the beta Table, and an older one answers with a plain list.
const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io,\
    application/json;as=Table;v=v1beta1;g=meta.k8s.io,application/json";

/// A Table or a list. A server may ignore the limit, so entries stay text until they are needed.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listing {
    column_definitions: Option<Vec<Value>>,
    rows: Option<Vec<Box<RawValue>>>,
    items: Option<Vec<Box<RawValue>>>,
}

/// Fills in the draft. What the server does not answer becomes a note, and leaves the rest usable.
pub(super) async fn inspect(api: &Api, draft: &mut Draft) {
    let kind = draft.stored.described.resource.kind.clone();
    let mut failures = Vec::new();
    let others = draft.others.iter_mut().chain(&mut draft.converted);
    for version in iter::once(&mut draft.stored).chain(others) {
        if let Err(error) = read_samples(api, version).await {
            failures.push(("columns", error));
        }
        if let Err(error) = read_scales(api, version).await {
            failures.push(("scale", error));
        }
        if let Err(error) = find_selectors(api, version, &mut draft.notes).await {
            failures.push(("field selectors", error));
        }
    }
    draft.are_lists_checked = true;
    for version in iter::once(&mut draft.stored).chain(&mut draft.converted) {
        if let Err(error) = check_lists(api, &mut version.described).await {
            draft.are_lists_checked = false;
            failures.push(("lists", error));
        }
    }

    for (subject, error) in failures {
        let note = format!("{kind}: the server could not be asked about its {subject}: {error}");
        draft.notes.insert(note);
    }
}

async fn read_samples(api: &Api, version: &mut DraftVersion) -> Result<(), Error> {
    let resource = &version.described.resource;
    let collection = resource.collection_url("");
    let query = format!("limit={MAX_SAMPLES}&includeObject=Object");
    let listing: Listing = get(api, &collection, &query, TABLE).await?;

    let observed = &mut version.observed;
    observed.table = Table::new(listing.column_definitions.unwrap_or_default());
    for mut row in first_entries(listing.rows) {
        let Some(object) = row.get_mut("object").map(Value::take) else {
            continue;
        };
        // A server that sends only the metadata gives nothing to compare the cells with.
        if object.is_object() && object["kind"] != "PartialObjectMetadata" {
            observed.table.add_row(items(&row["cells"]), &object);
            observed.samples.push(resource.with_type_meta(object));
        }
    }
    let objects = first_entries(listing.items).map(|object| resource.with_type_meta(object));
    observed.samples.extend(objects);
    Ok(())
}

fn first_entries(entries: Option<Vec<Box<RawValue>>>) -> impl Iterator<Item = Value> {
    let first = entries.into_iter().flatten().take(MAX_SAMPLES);
    first.filter_map(|entry| serde_json::from_str(entry.get()).ok())
}

async fn read_scales(api: &Api, version: &mut DraftVersion) -> Result<(), Error> {
    let resource = &version.described.resource;
    if !resource.has_subresource("scale") {
        return Ok(());
    }
    let samples = version.observed.samples.iter().take(MAX_SCALES);
    let reads = samples.map(async |object| {
        let url = format!("{}/scale", resource.object_url(object));
        let scale = api.get(&url).await?;
        let is_current =
            |scale: &Value| ["", resource_version(object)].contains(&resource_version(scale));
        Ok(scale.filter(is_current).map(|scale| Scaled {
            object: object.clone(),
            scale,
        }))
    });
    version.observed.scales = concurrently(reads).await?.into_iter().flatten().collect();
    Ok(())
}

/// One pass over all objects, if the kind has a list that they might not fit.
async fn check_lists(api: &Api, stored: &mut KindVersion) -> Result<(), Error> {
    let lists = &mut stored.schema.merged_lists;
    if !lists.is_empty() {
        let check = |object| {
            for list in lists.iter_mut() {
                list.check(&object);
            }
        };
        api.list(&stored.resource, check).await?;
    }
    Ok(())
}

/// No API lists the field selectors that a server takes, so each field is tried.
async fn find_selectors(
    api: &Api,
    version: &mut DraftVersion,
    notes: &mut BTreeSet<String>,
) -> Result<(), Error> {
    let described = &version.described;
    let kind = &described.resource.kind;
    let mut fields = ScalarField::all_of(&described.schema.root);
    if fields.len() > MAX_SELECTORS {
        fields.truncate(MAX_SELECTORS);
        notes.insert(format!(
            "{kind}: only the {MAX_SELECTORS} shallowest fields were tried as field selectors"
        ));
    }

    let prober = Prober::new(api, described).await?;
    let refusal = prober.refusal(&format!("{NONSENSE}=0")).await?;
    let samples = &version.observed.samples;
    if refusal.is_none() {
        notes.insert(format!(
            "{kind}: the server refuses no field selector, so only fields that its objects have \
             were tried"
        ));
    }

    let probes = fields.iter().map(async |field| {
        let is_taken = match refusal {
            Some(code) => prober.accepts(field, code).await?,
            None => prober.filters_by(&field.path, samples).await?,
        };
        Ok(is_taken.then(|| field.path.clone()))
    });
    version.observed.selectors = concurrently(probes).await?.into_iter().flatten().collect();
    Ok(())
}

/// Sends lists with field selectors. Each also names one object, so that the server scans nothing.
struct Prober<'a> {
    api: &'a Api,
    resource: &'a Resource,
    /// Where to look for an object that does not exist.
    namespace: &'a str,
    selects_by_name: bool,
}

impl<'a> Prober<'a> {
    async fn new(api: &'a Api, described: &'a KindVersion) -> Result<Self, Error> {
        let mut prober = Self {
            api,
            resource: &described.resource,
            namespace: if described.is_namespaced {
                "default"
            } else {
                ""
            },
            selects_by_name: false,
        };
        let by_name = prober.refusal(&format!("metadata.name={NONSENSE}")).await?;
        prober.selects_by_name = by_name.is_none();
        Ok(prober)
    }

    /// The status code with which the server refuses the selector, if it does. Most answer 400, but
    /// one with its own storage may pass the error on as a 500.
    async fn refusal(&self, selector: &str) -> Result<Option<u16>, Error> {
        match self.list(self.namespace, NONSENSE, selector).await {
            Ok(_) => Ok(None),
            Err(error) if matches!(error.code(), Some(400 | 422 | 500)) => Ok(error.code()),
            Err(error) => Err(error),
        }
    }

    /// For a server that answers an unknown field with the code `refusal`.
    async fn accepts(&self, field: &ScalarField<'_>, refusal: u16) -> Result<bool, Error> {
        let value = if field.type_name() == "boolean" {
            "false"
        } else {
            "0"
        };
        let selector = format!("{}={value}", label(&field.path));
        match self.list(self.namespace, NONSENSE, &selector).await {
            Ok(_) => Ok(true),
            Err(error) if error.code() == Some(refusal) => Ok(false),
            // It took the field, and objects to the value.
            Err(error) if matches!(error.code(), Some(403 | 404 | 422)) => Ok(true),
            Err(error) => Err(error),
        }
    }

    /// For a server that refuses nothing: whether it finds an object by its value, and by no other.
    async fn filters_by(&self, path: &FieldPath, samples: &[Value]) -> Result<bool, Error> {
        let value_of = |object| scalar_text(path.value_in(object));
        let Some(object) = samples.iter().find(|object| !value_of(object).is_empty()) else {
            return Ok(false);
        };
        let finds = async |value: &str| {
            let selector = format!("{}={}", label(path), quoted(value));
            let found = self.list(namespace(object), name(object), &selector).await;
            found.map(|listing| listing.items.is_some_and(|items| !items.is_empty()))
        };
        Ok(finds(&value_of(object)).await? && !finds(NONSENSE).await?)
    }

    async fn list(&self, namespace: &str, name: &str, selector: &str) -> Result<Listing, Error> {
        let mut selector = selector.to_owned();
        if self.selects_by_name {
            selector = format!("metadata.name={},{selector}", quoted(name));
        }
        let query = format!("limit=1&fieldSelector={}", escaped(&selector));
        let collection = self.resource.collection_url(namespace);
        get(self.api, &collection, &query, JSON).await
    }
}

/// Escapes a value for a field selector.
fn quoted(value: &str) -> String {
    value
        .replace('\\', "\\\\")
        .replace(',', "\\,")
        .replace('=', "\\=")
}

/// A refusal is an answer here, so only a throttled request is sent again.
async fn get<T: DeserializeOwned>(
    api: &Api,
    path: &str,
    query: &str,
    accept: &str,
) -> Result<T, Error> {
    let url = format!("{path}?{query}");
    let request = JsonRequest {
        accept,
        retry: Retry::Throttled,
        ..JsonRequest::new(Method::GET, &url)
    };
    match RestClient::new(api.client().clone())
        .request(&request)
        .await
    {
        Ok(reply) => Ok(reply.body),
        Err(cause) => Err(Error::Api(ApiError::Request {
            method: Method::GET,
            path: path.to_owned(),
            cause,
        })),
    }
}
