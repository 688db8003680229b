//! The rules for a provider configuration, and for the MachineClass that may hold it.

use super::Rules;
use crate::{
    non_empty,
    v1beta1::{MachineClass, Provider},
    well_known::annotation,
};
use kube::ResourceExt;
use slipway_core::{Fault, Faults, Opaque, Path, admission::Validator, names};

/// What a configuration is for.
#[derive(Clone, Copy)]
pub(super) enum Of {
    Machine,
    Cluster,
    Either,
}

impl Rules {
    pub(super) fn check_provider(
        &self,
        of: Of,
        provider: &Provider,
        namespace: Option<&str>,
        spec: &Path,
        faults: &mut Faults,
    ) {
        if let Some(config) = &provider.config {
            self.check_config(of, config, &spec.field("provider.config"), faults);
        }
        let Some(class) = &provider.class_ref else {
            return;
        };
        let path = spec.field("provider.classRef");
        if provider.config.is_some() {
            let detail =
                "set either an inline configuration or a class; the inline one would be used";
            faults.refuse_or_warn(Fault::forbidden(path.clone(), detail));
        }
        faults.refuse_or_warn(match provider.class_name() {
            Some(name) => names::check_subdomain(path.field("name"), name),
            None => Some(Fault::required(path.field("name"), "name the MachineClass")),
        });
        if let (Some(theirs), Some(ours)) = (non_empty(&class.object.namespace), namespace)
            && theirs != ours
        {
            faults.refuse_or_warn(Fault::invalid(
                path.field("namespace"),
                theirs,
                "must be this object's namespace",
            ));
        }
    }

    fn check_config(&self, of: Of, config: &Opaque, path: &Path, faults: &mut Faults) {
        let Some(providers) = &self.0.providers else {
            return;
        };
        let found = match of {
            Of::Machine => providers.check_machine(config, path),
            Of::Cluster => providers.check_cluster(config, path),
            Of::Either => providers
                .check_machine(config, path)
                .or_else(|| providers.check_cluster(config, path)),
        };
        match found {
            Some(found) => faults.refuse_or_warn(found),
            None => {
                let what = config
                    .kind()
                    .map_or("a configuration without a kind".to_owned(), |kind| {
                        format!("kind {kind:?}")
                    });
                let detail = format!(
                    "no running provider claims {what}; only another controller could act on it"
                );
                faults.warn(Fault::notice(path.clone(), detail));
            }
        }
    }
}

/// A client that does not know the stored spelling drops it when it writes the object back.
pub(super) fn check_kept(provider: &Provider, stored: &Provider, spec: &Path) -> Option<Fault> {
    let detail = "may not be emptied; a client that knows only providerConfig, or only providerSpec, drops the other";
    (is_blank(provider) && !is_blank(stored))
        .then(|| Fault::forbidden(spec.field("provider"), detail))
}

/// The configuration of a claimed object, if its claim has no copy of it.
pub(super) fn only_copy<'a>(
    object: &impl ResourceExt,
    provider: &'a Provider,
) -> Option<&'a Opaque> {
    let claim: serde_json::Value =
        serde_json::from_str(object.annotations().get(annotation::CLAIM)?).ok()?;
    provider
        .config
        .as_ref()
        .filter(|_| claim.get("config").is_none())
}

fn is_blank(provider: &Provider) -> bool {
    provider.class_name().is_none() && provider.config.as_ref().is_none_or(says_nothing)
}

fn says_nothing(config: &Opaque) -> bool {
    ["{}", "[]", r#""""#].contains(&config.as_json())
}

impl Validator<MachineClass> for Rules {
    fn validate(&self, class: &MachineClass, faults: &mut Faults) {
        let path = Path::new("spec.config");
        match &class.spec.config {
            Some(config) => self.check_config(Of::Either, config, &path, faults),
            None => faults.refuse(Fault::required(
                path,
                "a class must hold a provider configuration",
            )),
        }
    }

    fn validate_change(
        &self,
        class: &MachineClass,
        stored: Option<&MachineClass>,
        faults: &mut Faults,
    ) {
        let is_blank = |class: &MachineClass| class.spec.config.as_ref().map(says_nothing);
        if is_blank(class) == Some(true) && stored.and_then(is_blank) == Some(false) {
            faults.refuse(Fault::forbidden(
                Path::new("spec.config"),
                "may not be emptied",
            ));
        }
    }
}
