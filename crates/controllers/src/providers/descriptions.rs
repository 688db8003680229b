//! What providers say about the configurations of pools: their zones and their capacity.
//!
//! A provider is asked in the background, so that one that hangs holds no worker of a pool.

use super::registry::Registry;
use crate::{
    Settings,
    claim::{INVALID_CONFIGURATION, resolve_config},
    fleet::{Fleet, queue_namespace},
    metadata::namespace_of,
    namespaces,
    report::Wait,
};
use futures::FutureExt;
use kube::Resource;
use parking_lot::Mutex;
use slipway_api::v1beta1::{MachineClass, MachineTemplate};
use slipway_core::Opaque;
use slipway_operator::{Cache, Cached, Context, Next, Queue};
use slipway_provider::{Description, Error, MachineProvider, NamespaceRequest, Secrets};
use std::{
    collections::HashMap,
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::time::timeout;

const MAX_AGE: Duration = Duration::from_secs(600);
const RETRY_PERIOD: Duration = Duration::from_secs(10);
/// An answer that nobody has wanted for this long is dropped.
const MAX_IDLE: Duration = Duration::from_secs(24 * 3600);
/// A registered provider has a shorter limit of its own.
const TIME_LIMIT: Duration = Duration::from_secs(300);

/// What is known of one configuration.
#[derive(Clone, Debug)]
pub(crate) struct Described {
    /// The description, or why there is none yet.
    pub(crate) description: Result<Description, Wait>,
    /// When the answer is due to be asked for again.
    pub(crate) next: Next,
}

impl Default for Described {
    /// For a configuration that there is nobody to ask about.
    fn default() -> Self {
        Self {
            description: Ok(Description::default()),
            next: Next::ON_CHANGE,
        }
    }
}

/// Remembers the providers' answers. Clones share them.
#[derive(Clone)]
pub(crate) struct Descriptions {
    registry: Registry,
    classes: Cache<MachineClass>,
    foreign_kinds: Vec<String>,
    secrets: Secrets,
    entries: Arc<Mutex<HashMap<Question, Entry>>>,
    listeners: Arc<Mutex<Vec<Listener>>>,
}

/// Is called with the namespace that an answer has come for.
type Listener = Box<dyn Fn(&str) + Send>;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Question {
    provider: String,
    namespace: String,
    config: String,
}

struct Entry {
    last_answer: Option<Description>,
    /// Set while the latest attempt is one that failed.
    error: Option<Error>,
    is_asking: bool,
    due: Instant,
}

impl Descriptions {
    pub(crate) fn new(context: &Context, settings: &Settings) -> Self {
        context.shared(|| Self {
            registry: Registry::new(context, settings),
            classes: Fleet::new(context).classes,
            foreign_kinds: settings.foreign_providers.clone(),
            secrets: namespaces::secrets(context),
            entries: Arc::default(),
            listeners: Arc::default(),
        })
    }

    /// What is known of the template's configuration. If that is out of date, this starts asking.
    pub(crate) fn of(&self, pool: &impl Resource, template: &MachineTemplate) -> Described {
        let namespace = namespace_of(pool);
        let Ok(Some(config)) = resolve_config(namespace, &template.spec.provider, &self.classes)
        else {
            return Described::default();
        };
        let is_foreign = config
            .kind()
            .is_some_and(|kind| self.foreign_kinds.contains(&kind));
        let provider = self
            .registry
            .current()
            .providers
            .for_machine(&config)
            .cloned();
        // The Machines of an invalid configuration report that themselves.
        let Some(provider) =
            provider.filter(|provider| !is_foreign && provider.accepts(&config).is_ok())
        else {
            return Described::default();
        };

        let question = Question {
            provider: provider.name().to_owned(),
            namespace: namespace.to_owned(),
            config: config.as_json().to_owned(),
        };
        if self.begin_asking(&question) {
            self.ask(question.clone(), provider, config);
        }
        self.entries
            .lock()
            .get(&question)
            .map(Entry::described)
            .unwrap_or_default()
    }

    /// Queues a namespace's pools when an answer comes, and all pools when a Provider changes.
    pub(crate) fn follow<P: Cached>(&self, pools: &Cache<P>, queue: &Queue) {
        self.follow_providers(pools.clone(), queue.clone());
        let pools = pools.clone();
        let queue = queue.clone();
        let listener = move |namespace: &str| queue_namespace(&queue, &pools, namespace);
        self.listeners.lock().push(Box::new(listener));
    }

    fn follow_providers<P: Cached>(&self, pools: Cache<P>, queue: Queue) {
        let entries = self.entries.clone();
        self.registry.on_change(move |provider| {
            for (question, entry) in entries.lock().iter_mut() {
                if question.provider == provider {
                    entry.due = Instant::now();
                }
            }
            for key in pools.keys() {
                queue.add(key);
            }
        });
    }

    fn begin_asking(&self, question: &Question) -> bool {
        let now = Instant::now();
        let mut entries = self.entries.lock();
        if entries
            .get(question)
            .is_some_and(|entry| entry.is_asking || now < entry.due)
        {
            return false;
        }
        entries.retain(|_, entry| entry.is_asking || now < entry.due + MAX_IDLE);
        let entry = entries.entry(question.clone()).or_insert(Entry {
            last_answer: None,
            error: None,
            is_asking: false,
            due: now,
        });
        entry.is_asking = true;
        true
    }

    fn ask(&self, question: Question, provider: Arc<dyn MachineProvider>, config: Opaque) {
        let secrets = self.secrets.clone();
        let namespace = question.namespace.clone();
        let call = async move {
            let described = provider.describe(&config, NamespaceRequest::new(&namespace, &secrets));
            let answer = timeout(TIME_LIMIT, described).await;
            answer.unwrap_or_else(|_| Err(Error::retryable("the provider did not answer")))
        };
        let panicked = |_| Err(Error::retryable("the provider panicked"));
        let mut call = AssertUnwindSafe(call)
            .catch_unwind()
            .map(move |answer| answer.unwrap_or_else(panicked))
            .boxed();

        // Most compiled-in providers answer at once, and their pools should not have to wait.
        if let Some(answer) = (&mut call).now_or_never() {
            return self.store(&question, answer);
        }
        let descriptions = self.clone();
        tokio::spawn(async move {
            descriptions.store(&question, call.await);
            for listener in descriptions.listeners.lock().iter() {
                listener(&question.namespace);
            }
        });
    }

    fn store(&self, question: &Question, answer: Result<Description, Error>) {
        let mut entries = self.entries.lock();
        let Some(entry) = entries.get_mut(question) else {
            return;
        };
        entry.is_asking = false;
        entry.due = Instant::now()
            + if answer.is_ok() {
                MAX_AGE
            } else {
                RETRY_PERIOD
            };
        entry.error = answer.as_ref().err().cloned();
        entry.last_answer = answer.ok().or(entry.last_answer.take());
    }
}

impl Entry {
    /// An old answer is used only once asking again has failed.
    fn described(&self) -> Described {
        let next = if self.is_asking {
            Next::ON_CHANGE
        } else {
            Next::after(self.due.saturating_duration_since(Instant::now()))
        };
        let description = match (&self.last_answer, &self.error) {
            (Some(last), error) if error.is_some() || !self.is_asking => Ok(last.clone()),
            (_, Some(Error::Terminal { message, .. })) => {
                Err(Wait::new(INVALID_CONFIGURATION, &**message))
            }
            (_, Some(error)) => Err(Wait::new("ProviderError", error.to_string())),
            (_, None) => Err(Wait::new(
                "WaitingForProvider",
                "its provider has not named its zones yet",
            )),
        };
        Described {
            description: description.map_err(|wait| wait.until(next)),
            next,
        }
    }
}
