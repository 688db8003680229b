//! Asks the old server about seeded cases, and keeps its answers.

mod ask;
mod bases;
mod volatile;

use crate::{
    Error, Recording, Server, Subject,
    cases::{Base, Case, Generator, Origin, Question, Suite, concurrency},
};
use bases::Start;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use std::collections::BTreeSet;

/// There is one update for this many creates.
const CREATES_PER_UPDATE: usize = 3;
/// At most this many bases are read at the other versions. The last are the largest and the stored.
const MAX_VIEWED: usize = 80;

/// Which cases to ask about. Start from `CaseOptions::default()`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CaseOptions {
    /// The same seed gives the same cases, on the same server with the same objects.
    pub seed: u64,
    /// How many creates with one edit to send, for each kind at each version. There are a third as
    /// many updates. The default is 300.
    pub cases: usize,
    /// Valid objects of any of the kinds. Their values are recorded as they are.
    pub samples: Vec<Value>,
    /// Whether to record the values of stored objects as they are, and not in disguise.
    pub stored_values: bool,
    /// Whether also to ask about stored objects as they are. A report gives only their names, and
    /// [`Recording::write`] leaves them out.
    pub checks_stored_objects: bool,
    /// Whether to search for valid objects that set every field. Without that, it is several times
    /// as quick, and searches only where there is neither a sample nor a stored object. The default
    /// is true.
    pub explores: bool,
    /// The kinds to ask about, by name or plural. The default, none, stands for all.
    pub kinds: Vec<String>,
    /// Is called as each kind at each version is begun.
    pub on_subject: fn(&Subject),
}

impl Default for CaseOptions {
    fn default() -> Self {
        Self {
            seed: 1,
            cases: 300,
            samples: Vec::new(),
            stored_values: false,
            checks_stored_objects: false,
            explores: true,
            kinds: Vec::new(),
            on_subject: |_subject| {},
        }
    }
}

/// Asks `server` about each kind of the `crds`, at each of their versions that it serves.
///
/// It sends no object before the server has passed the [checks](Server::check) for every kind.
pub async fn record(
    server: &Server,
    crds: &[Value],
    options: &CaseOptions,
) -> Result<Recording, Error> {
    let kinds = chosen_kinds(server, crds, &options.kinds).await?;
    for subject in kinds.iter().flatten() {
        server.check(subject).await?;
    }

    let mut recording = Recording {
        seed: options.seed,
        kubernetes_version: server.kubernetes_version().await,
        has_stored_values: options.stored_values,
        notes: Vec::new(),
        suites: Vec::new(),
    };
    for versions in &kinds {
        let mut suites = Vec::new();
        for subject in versions {
            (options.on_subject)(subject);
            let notes = &mut recording.notes;
            suites.push(record_suite(server, subject, versions, options, notes).await?);
        }
        volatile::mask(server, &mut suites).await?;
        recording.suites.extend(suites);
    }
    Ok(recording)
}

/// The versions of each kind that is wanted, as far as the server has them.
async fn chosen_kinds(
    server: &Server,
    crds: &[Value],
    wanted: &[String],
) -> Result<Vec<Vec<Subject>>, Error> {
    let mut kinds = Vec::new();
    for crd in crds {
        let mut versions = Vec::new();
        for subject in Subject::versions_of(crd) {
            if server.serves(&subject).await? {
                versions.push(subject);
            }
        }
        kinds.push(versions);
    }
    let is_chosen = choice(kinds.iter().flatten(), wanted)?;
    kinds.retain(|versions| versions.first().is_some_and(&is_chosen));
    Ok(kinds)
}

/// A filter for the `wanted` kinds. It is an error if one is not among the `subjects`.
pub(crate) fn choice<'a, 'w>(
    subjects: impl Iterator<Item = &'a Subject> + Clone,
    wanted: &'w [String],
) -> Result<impl Fn(&Subject) -> bool + 'w, Error> {
    let known = subjects
        .clone()
        .map(|subject| subject.resource.kind.clone());
    let known = Vec::from_iter(BTreeSet::from_iter(known));
    if known.is_empty() {
        return Err(Error::NoKinds);
    }
    for name in wanted {
        if !subjects.clone().any(|subject| subject.is_called(name)) {
            let kind = name.clone();
            return Err(Error::UnknownKind { kind, known });
        }
    }
    Ok(move |subject: &Subject| {
        wanted.is_empty() || wanted.iter().any(|name| subject.is_called(name))
    })
}

async fn record_suite(
    server: &Server,
    subject: &Subject,
    versions: &[Subject],
    options: &CaseOptions,
    notes: &mut Vec<String>,
) -> Result<Suite, Error> {
    let is_first = versions[0].resource == subject.resource;
    let starts = bases::find(server, subject, is_first, options, notes).await?;
    let mut questions = draw(subject, &starts, server.is_scratch(), options);

    // A stored object may hold more than another version shows of it, so only the version that a
    // migration reads is a fair start for views.
    let viewed = starts.iter().zip(&mut questions).rev();
    let viewed = viewed
        .filter(|(start, _)| server.is_scratch() || (is_first && start.origin != Origin::Example));
    for (_, questions) in viewed.take(MAX_VIEWED) {
        let others = versions
            .iter()
            .filter(|other| other.resource != subject.resource);
        questions.extend(others.map(|other| Question::View(other.resource.version.clone())));
    }

    let width = concurrency(starts.iter().map(|start| &start.object));
    let mut asks = Vec::new();
    for (start, questions) in starts.into_iter().zip(questions) {
        asks.push(ask::about(server, subject, versions, start, questions));
    }
    let bases: Vec<Base> = stream::iter(asks).buffered(width).try_collect().await?;
    let stored = bases.iter().filter(|base| base.origin == Origin::Stored);
    let is_update = |case: &Case| matches!(case.question, Question::Update(_));
    if stored.clone().next().is_some() && !stored.flat_map(|base| &base.cases).any(is_update) {
        notes.push(format!(
            "{subject}: updates, since the server refuses even harmless ones of its stored objects"
        ));
    }
    let subject = subject.clone();
    Ok(Suite { subject, bases })
}

/// The creates and the updates of each start. Those that get no edits come last.
fn draw(
    subject: &Subject,
    starts: &[Start],
    is_scratch: bool,
    options: &CaseOptions,
) -> Vec<Vec<Question>> {
    let edited = starts.iter().take_while(|start| start.gets_edits);
    let objects: Vec<&Value> = edited.map(|start| &start.object).collect();
    let mut questions = vec![vec![Question::Create(None)]; starts.len()];
    let mut generator = Generator::new(subject, &objects, options.seed);
    for (index, edit) in generator.creates(options.cases) {
        questions[index].push(Question::Create(Some(edit)));
    }

    if let Some(first) = questions.first_mut() {
        first.extend(generator.names().map(|edit| Question::Create(Some(edit))));
    }

    let mut updatable = Vec::new();
    for (index, start) in starts.iter().enumerate() {
        if is_scratch || start.stored.is_some() {
            questions[index].push(Question::Update(None));
            updatable.extend((index < objects.len()).then_some(index));
        }
    }
    let count = options.cases.div_ceil(CREATES_PER_UPDATE);
    for (index, edit) in generator.updates(&updatable, count) {
        let update = Question::Update(Some(edit));
        questions[index].extend(update.twin());
        questions[index].push(update);
    }
    questions
}
