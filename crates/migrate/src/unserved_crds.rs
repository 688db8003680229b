//! Switches off the CRDs that may lie over the old server's etcd keys. Deleting one would delete
//! whatever is under its keys, so they stay.

use crate::{api::Api, crd, error::Error, names::MIGRATION_ANNOTATION, object::name, state::State};
use serde_json::{Value, json};

/// The annotation also keeps an operator's `uninstall` from deleting the CRD.
const WARNING: &str =
    "unserved; deleting this CRD may delete the aggregated server's objects, which share its keys";

/// Leaves each of the source's kinds a CRD with one version, the source's, which is not served.
/// No object may have been stored at another.
///
/// A later migration can apply any CRDs over these.
pub(crate) async fn switch_off(api: &Api, state: &State) -> Result<(), Error> {
    let source = &state.source;
    let mut names = Vec::new();
    for live in crd::get_all(api, &source.crd_names())
        .await?
        .iter()
        .flatten()
    {
        // One that lacks the version is somebody else's, which the run never got to replace.
        if !crd::version(live, source.version_of(name(live))).is_null() {
            names.push(name(live).to_owned());
        }
    }

    // A version can be removed only once it is neither the storage version nor listed as stored.
    crd::edit_all(api, &names, |crd| {
        let version = source.version_of(name(crd));
        crd["metadata"]["annotations"][MIGRATION_ANNOTATION] = json!(WARNING);
        crd["spec"]["conversion"] = json!({"strategy": "None"});
        for entry in versions(crd) {
            entry["served"] = json!(false);
            entry["storage"] = json!(entry["name"] == version);
        }
    })
    .await?;
    for name in &names {
        let version = source.version_of(name);
        let list_only_source = |crd: &mut Value| crd["status"]["storedVersions"] = json!([version]);
        api.edit(&format!("{}/status", crd::url(name)), list_only_source)
            .await?;
    }
    crd::edit_all(api, &names, |crd| {
        crd["spec"]["versions"] = json!([crd::version(crd, source.version_of(name(crd)))]);
    })
    .await
}

fn versions(crd: &mut Value) -> impl Iterator<Item = &mut Value> {
    crd["spec"]["versions"].as_array_mut().into_iter().flatten()
}
