//! Turns upgraded CRDs back into the older ones, with their objects.

use crate::{
    Destination, Error, Migration,
    api::{all, escaped, found},
    destination::{Stage, has_conversion_webhook, put_at_stage},
    object::{Resource, crd_url, items, name, version_url},
    owners::Fate,
    run::in_group,
    state::State,
    translate::Translators,
};
use serde_json::{Value, json};

const OLD_CRDS: &str = "/apis/apiextensions.k8s.io/v1beta1/customresourcedefinitions";

impl Migration {
    pub(super) async fn downgrade(
        &self,
        state: &State,
        destination: &Destination,
        definitions: &[Value],
    ) -> Result<(), Error> {
        let mut upgraded = Vec::new();
        for kind in &state.source.kinds {
            let crd = self.admin.get(&crd_url(&kind.crd_name())).await?;
            upgraded.extend(
                crd.is_some_and(|crd| has_conversion_webhook(&crd))
                    .then(|| kind.clone()),
            );
        }
        if let Some(first) = upgraded.first() {
            self.say(format!(
                "Storing the objects as {} again",
                state.source.version
            ));
            self.lock_for_migrator(state, first).await?;
            self.pin_version(&state.source.version, true).await?;
            // A reference at a version that is no longer served would look dangling.
            let objects = self.admin.objects(&state.source.kinds).await?;
            let point = |uid: &str| Fate::Point {
                version: state.source.version.clone(),
                uid: uid.to_owned(),
            };
            let added = self.added_objects(state, &state.work_version).await?;
            if added.len() > 0 {
                self.back_up(&state.source, &added, [].iter())?;
            }
            let fates = self.fates(
                objects
                    .uids()
                    .map(|uid| (uid, point(uid)))
                    .chain(added.uids().map(|uid| (uid, Fate::Drop))),
            );
            self.repoint(&self.admin, &self.every_dependent().await?, &fates)
                .await?;
            self.repoint(
                &self.migrator,
                &in_group(&state.source.kinds, &objects),
                &fates,
            )
            .await?;

            self.remove_new_finalizers(destination, &upgraded).await?;

            let names = Vec::from_iter(upgraded.iter().map(Resource::crd_name));
            self.edit_crds(&names, |crd| put_at_stage(crd, Stage::Hidden, state))
                .await?;
            for kind in &upgraded {
                let is_hidden = async || match found(
                    self.admin
                        .search(&kind.at(&state.work_version), |_| false)
                        .await,
                )? {
                    Some(_) => Err(Error::Unfit(format!(
                        "{} is still served",
                        state.work_version
                    ))),
                    None => Ok(()),
                };
                self.until("the older version to be the stored one", is_hidden)
                    .await?;
            }
            let translators = Translators::new(&state.source, destination, &state.work_version);
            self.store_again(&translators, &upgraded, &state.source.version)
                .await?;
        }
        self.say("Restoring the older CRDs");
        all(definitions
            .iter()
            .map(|definition| self.restore_crd(definition)))
        .await?;
        self.pin_version(&state.source.version, false).await
    }

    /// No older controller would ever remove them, so their objects could not be deleted.
    async fn remove_new_finalizers(
        &self,
        destination: &Destination,
        kinds: &[Resource],
    ) -> Result<(), Error> {
        let Some((operator, _)) = &destination.operator else {
            return Ok(());
        };
        let is_new =
            |finalizer: &Value| operator.new_finalizers().iter().any(|new| finalizer == new);
        let remove = |object: &mut Value| {
            if let Some(finalizers) = object["metadata"]["finalizers"].as_array_mut() {
                finalizers.retain(|finalizer| !is_new(finalizer));
            }
        };
        for kind in kinds {
            let is_held =
                |object: &Value| items(&object["metadata"]["finalizers"]).iter().any(is_new);
            let held = self.migrator.search(kind, is_held).await?;
            all(held
                .iter()
                .map(async |object| self.migrator.edit(&kind.url_of(object), remove).await))
            .await?;
        }
        Ok(())
    }

    async fn restore_crd(&self, definition: &Value) -> Result<(), Error> {
        let url = crd_url(name(definition));
        let keeps_unknown = definition["spec"]["preserveUnknownFields"] == true;
        let restore = |crd: &mut Value| {
            let was_keeping = crd["spec"]["preserveUnknownFields"] == true;
            crd["spec"] = definition["spec"].clone();
            ["labels", "annotations"]
                .iter()
                .for_each(|field| crd["metadata"][field] = definition["metadata"][field].clone());
            // v1 cannot turn that setting back on, and has a schema that means the same.
            if keeps_unknown && !was_keeping {
                crd["spec"]["preserveUnknownFields"] = json!(false);
                for version in crd["spec"]["versions"].as_array_mut().into_iter().flatten() {
                    version["schema"] = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
                }
            }
        };
        self.admin.edit(&url, restore).await?;
        if keeps_unknown
            && self
                .admin
                .get(&version_url("apiextensions.k8s.io", "v1beta1"))
                .await?
                .is_some()
        {
            let schema = &definition["spec"]["versions"][0]["schema"];
            let exact = |crd: &mut Value| {
                (
                    crd["spec"]["preserveUnknownFields"],
                    crd["spec"]["validation"],
                ) = (json!(true), schema.clone())
            };
            self.admin
                .edit(&format!("{OLD_CRDS}/{}", escaped(name(definition))), exact)
                .await?;
        }
        Ok(())
    }
}
