//! What admission asks about registered providers.
//!
//! It reads from the API server, since a replica may have no caches, and so that a Provider counts
//! for the very next object that is applied.

use super::resolver::Resolver;
use crate::Settings;
use kube::Client;
use slipway_api::{
    ProviderVerdict,
    v1beta1::{
        Bootstrap, Cluster, ControlPlane, Machine, MachineClass, MachineDeployment, MachineSet,
        MachineSpec, RegisteredProvider,
    },
};
use slipway_core::{Opaque, Path};
use slipway_operator::{Cached, Registration, live};
use slipway_provider::{Provider, Providers, protocol::Call};
use std::{sync::Arc, time::Duration};
use tokio::time::timeout;

const LIST_TIMEOUT: Duration = Duration::from_secs(3);

/// The part of an object that its provider has a say in.
#[derive(PartialEq)]
pub(crate) struct Subject<'a> {
    config: &'a Opaque,
    path: &'static str,
    /// The calls that validate such a configuration. A MachineClass may be for either kind.
    calls: &'static [Call],
    bootstrap: Option<&'a Bootstrap>,
}

/// A kind that can hold a provider configuration.
pub(crate) trait Configured: Cached {
    fn subject(&self) -> Option<Subject<'_>>;
}

/// Asks registered providers about the configurations that no other provider has.
#[derive(Clone)]
pub(crate) struct Verdicts {
    settings: Settings,
    /// These connections are not the controllers', so that neither can use up the other's calls.
    resolver: Arc<Resolver>,
}

impl Verdicts {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            settings: settings.clone(),
            resolver: Arc::new(Resolver::new(settings.providers.clone())),
        }
    }

    /// Has the writes of this kind, which is `K`, checked.
    pub(crate) fn add_to<K: Configured>(&self, registration: Registration) -> Registration {
        let verdicts = self.clone();
        registration.looks_up(move |client, new: K, stored: Option<K>| {
            let verdicts = verdicts.clone();
            async move {
                let subject = new.subject()?;
                let before = stored.as_ref().and_then(K::subject);
                if before.as_ref() == Some(&subject) {
                    return None;
                }
                // An update is refused only for the faults that it adds.
                let is_config_new = before.is_none_or(|before| before.config != subject.config);
                verdicts.ask(&client, subject, is_config_new).await
            }
        })
    }

    async fn ask(
        &self,
        client: &Client,
        subject: Subject<'_>,
        is_config_new: bool,
    ) -> Option<ProviderVerdict> {
        let settings = &self.settings;
        let is_foreign = settings.foreign_providers.contains(&subject.config.kind()?);
        if is_foreign || subject.provider(&settings.providers).is_some() {
            return None;
        }

        let objects = timeout(LIST_TIMEOUT, live::list::<RegisteredProvider>(client, "")).await;
        let objects = objects.ok()?.ok()?.into_iter().map(Arc::new).collect();
        let resolved = self.resolver.resolve(objects, client);
        let (provider, call) = subject.provider(&resolved.providers)?;
        let remote = &resolved.registered(provider.name())?.remote;

        let mut verdict = ProviderVerdict {
            faults: Vec::new(),
            unchecked: None,
            providers: Arc::new(resolved.providers.clone()),
        };
        if !is_config_new {
            return Some(verdict);
        }

        let path = Path::new(subject.path);
        verdict.faults = provider.check(subject.config, &path);
        if verdict.faults.is_empty() {
            match remote.validate(call, subject.config, &path).await {
                Ok(faults) => verdict.faults = faults,
                Err(error) => verdict.unchecked = Some(error.to_string()),
            }
        }
        Some(verdict)
    }
}

impl<'a> Subject<'a> {
    fn of_machine(spec: &'a MachineSpec, path: &'static str) -> Option<Self> {
        Some(Self {
            config: spec.provider.config.as_ref()?,
            path,
            calls: &[Call::ValidateMachine],
            bootstrap: spec.bootstrap(),
        })
    }

    /// The provider that claims it, and the call by which that validates it.
    fn provider<'p>(&self, providers: &'p Providers) -> Option<(&'p dyn Provider, Call)> {
        self.calls.iter().find_map(|&call| {
            let provider: &dyn Provider = match call {
                Call::ValidateCluster => &**providers.for_cluster(self.config)?,
                _ => &**providers.for_machine(self.config)?,
            };
            Some((provider, call))
        })
    }
}

impl Configured for Machine {
    fn subject(&self) -> Option<Subject<'_>> {
        Subject::of_machine(&self.spec, "spec.provider.config")
    }
}

impl Configured for MachineSet {
    fn subject(&self) -> Option<Subject<'_>> {
        Subject::of_machine(
            &self.spec.template.spec,
            "spec.template.spec.provider.config",
        )
    }
}

impl Configured for MachineDeployment {
    fn subject(&self) -> Option<Subject<'_>> {
        Subject::of_machine(
            &self.spec.template.spec,
            "spec.template.spec.provider.config",
        )
    }
}

impl Configured for ControlPlane {
    fn subject(&self) -> Option<Subject<'_>> {
        Some(Subject {
            config: self.spec.provider.config.as_ref()?,
            path: "spec.provider.config",
            calls: &[Call::ValidateMachine],
            bootstrap: self.spec.bootstrap.as_deref(),
        })
    }
}

impl Configured for Cluster {
    fn subject(&self) -> Option<Subject<'_>> {
        Some(Subject {
            config: self.spec.provider.config.as_ref()?,
            path: "spec.provider.config",
            calls: &[Call::ValidateCluster],
            bootstrap: None,
        })
    }
}

impl Configured for MachineClass {
    fn subject(&self) -> Option<Subject<'_>> {
        Some(Subject {
            config: self.spec.config.as_ref()?,
            path: "spec.config",
            calls: &[Call::ValidateMachine, Call::ValidateCluster],
            bootstrap: None,
        })
    }
}
