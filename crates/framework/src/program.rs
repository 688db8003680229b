//! An operator together with the name and version of the binary that runs it.

use anyhow::bail;
use serde_json::{Value, json};
use slipway_operator::Operator;

/// A binary that runs one operator.
///
/// [`main`](Self::main) gives it the commands `manager`, `install`, `manifests`, `uninstall`,
/// `validate`, `convert`, `reference` and `completion`. The default cargo features add `dev` and
/// `migrate`. A binary that has commands or flags of its own passes a `Program` to those in
/// [`commands`](crate::commands).
///
/// ```no_run
/// use slipway_framework::prelude::*;
/// # fn operator() -> Operator { Operator::new("greeter") }
///
/// fn main() -> std::process::ExitCode {
///     Program::new("greeter", "1.0.0", operator()).main()
/// }
/// ```
pub struct Program {
    pub(crate) name: &'static str,
    pub(crate) version: &'static str,
    pub(crate) operator: Operator,
    /// The install settings that the program's own flags chose.
    pub(crate) settings: Value,
    providers: Option<Providers>,
}

struct Providers {
    names: &'static [&'static str],
    operator_with: fn(&[&str]) -> Operator,
}

impl Program {
    /// Makes a program with the binary's `name` and `version`.
    ///
    /// An install records the version on the CRDs. Use a semantic version, so that a later install
    /// can tell whether it is a downgrade.
    pub fn new(name: &'static str, version: &'static str, operator: Operator) -> Self {
        Self {
            name,
            version,
            operator,
            settings: json!({}),
            providers: None,
        }
    }

    /// Lets the install setting `providers` choose among `names`, which must be sorted.
    ///
    /// The commands that install call `operator_with` with the chosen names, and install the
    /// operator that it returns, so the manager gets the rights of those providers alone. The
    /// manager is passed the choice as `--providers`, a flag that the program must define itself.
    ///
    /// The Helm chart is rendered once for every subset of `names`, so keep the list short.
    pub fn with_providers(
        mut self,
        names: &'static [&'static str],
        operator_with: fn(&[&str]) -> Operator,
    ) -> Self {
        self.providers = Some(Providers {
            names,
            operator_with,
        });
        self
    }

    /// Sets the install settings that the program's own flags chose, as a JSON object.
    ///
    /// They override `--values` and `--set`. Name each flag after its setting, because error
    /// messages refer to the setting `providers` as `--providers`.
    pub fn with_settings(mut self, settings: Value) -> Self {
        self.settings = settings;
        self
    }

    /// The image to name when none was given. A kustomize overlay is expected to replace it.
    pub(crate) fn placeholder_image(&self) -> String {
        format!("{}:{}", self.name, self.version)
    }

    pub(crate) fn provider_names(&self) -> &'static [&'static str] {
        match &self.providers {
            Some(providers) => providers.names,
            None => &[],
        }
    }

    /// Replaces the operator with one that has the `chosen` providers.
    pub(crate) fn choose_providers(&mut self, chosen: &[&str]) -> anyhow::Result<()> {
        let known = self.provider_names();
        if let Some(unknown) = chosen.iter().find(|name| !known.contains(name)) {
            bail!("the setting providers: {unknown:?} is not one of {known:?}");
        }
        if let Some(providers) = &self.providers {
            self.operator = (providers.operator_with)(chosen);
        }
        Ok(())
    }
}
