//! Runs a table's steps in either direction, and keeps what they lose.

use super::{
    document::Document,
    endpoints::Endpoints,
    error::TableError,
    gaps::GapIndices,
    outline::Outline,
    report::{Failure, Report},
    safety_net::{Neighbours, SafetyNet},
    scope::Scope,
    side::{Side, Sides},
    stash::Kept,
    step::{Action, Step, follow},
};
use crate::{location::Location, schema::Schema};
use serde_json::Value;
use std::collections::BTreeSet;

/// The steps in the order from the old version to the new one. The way back runs them in reverse.
#[derive(Debug)]
pub(super) struct Steps {
    steps: Vec<Step>,
    /// For each side and step, where that side's values are kept while the object is at the other.
    nets: Sides<Vec<Option<SafetyNet>>>,
}

/// A list of kept values for each step.
pub(super) struct Originals(Vec<Kept>);

impl Steps {
    pub(super) fn new(mut steps: Vec<Step>, endpoints: &Endpoints<'_>) -> Result<Self, TableError> {
        let mut taken = BTreeSet::new();
        let nets: Sides<Vec<Option<SafetyNet>>> = Sides::try_from_fn(|from| {
            let mut nets = Vec::new();
            for_each_with_neighbours(&steps, from, |step, neighbours| {
                let net = step.may_lose(from);
                nets.push(net.then(|| SafetyNet::new(step, neighbours, endpoints, &mut taken)));
            });
            if from == Side::New {
                nets.reverse();
            }
            nets.into_iter().map(Option::transpose).collect()
        })?;

        for (index, step) in steps.iter_mut().enumerate() {
            step.schemas = Sides::from_fn(|side| {
                let origins = nets[side][index].iter().flat_map(|net| &net.origins);
                origins
                    .map(|origin| endpoints.schemas[side].find(origin).cloned())
                    .collect()
            });
        }
        Ok(Self { steps, nets })
    }

    /// The fields that the steps take from one side, each with its scope in the converted object.
    pub(super) fn taken_fields(&self, from: Side) -> Vec<(Scope, String)> {
        let mut taken = Vec::new();
        for_each_with_neighbours(&self.steps, from, |step, neighbours| {
            if let Some(scope) = neighbours.final_scope(&step.scope) {
                let fields = step.fields[from].iter();
                taken.extend(fields.map(|field| (scope.clone(), field.clone())));
            }
        });
        taken
    }

    /// Whether any step does more than move a field outside lists.
    pub(super) fn look_into_values(&self) -> bool {
        let is_plain = |step: &Step| step.scope.is_root() && matches!(step.action, Action::Move);
        !self.steps.iter().all(is_plain)
    }

    pub(super) fn add_to_outline(&self, outline: &mut Outline) {
        for step in &self.steps {
            for pattern in [step.patterns(Side::Old), step.patterns(Side::New)].concat() {
                outline.add_parent_of(&pattern);
            }
        }
    }

    /// Removes the steps' annotations, and returns what they kept for the side that the document is
    /// going to. It must run first, while the list items are as the client left them.
    pub(super) fn take_originals(&self, document: &mut Document<'_>, from: Side) -> Originals {
        // Annotations for the document's own side could only bring in values that were never
        // validated.
        for net in self.nets(from) {
            document.remove_annotation(&net.stash.annotation);
            if let Some(gaps) = &net.gaps {
                document.remove_annotation(&gaps.stash.annotation);
            }
        }

        let to = from.other();
        for net in self.nets(to).rev() {
            if let Some(gaps) = &net.gaps
                && let Some(text) = document.remove_annotation(&gaps.stash.annotation)
                && net.can_keep
            {
                gaps.open(document, &text);
            }
        }

        let mut originals = Vec::new();
        for (step, net) in self.steps.iter().zip(&self.nets[to]) {
            let mut kept = Kept::new();
            if let Some(net) = net
                && let Some(text) = document.remove_annotation(&net.stash.annotation)
                && net.can_keep
            {
                kept = net.stash.decode(&text, document);
                kept.retain(|_, value| net.is_rearranged || step.fits(to, value, Schema::admits));
            }
            originals.push(kept);
        }
        Originals(originals)
    }

    /// Runs the steps, and gives back those of `originals` whose fields are unchanged. Returns what
    /// has to be kept for the way back.
    pub(super) fn run(
        &self,
        document: &mut Document<'_>,
        from: Side,
        originals: &Originals,
        report: &mut Report,
    ) -> Originals {
        let mut lost = vec![Kept::new(); self.steps.len()];
        for index in order(self.steps.len(), from) {
            let step = &self.steps[index];
            step.scope.visit(document, |position, item| {
                let outcome = step.run(item, from, originals.0[index].get(position));
                if let Some(original) = outcome.original {
                    lost[index].insert(position.to_vec(), original);
                }
                if let Some(message) = outcome.failure
                    && let Some(net) = &self.nets[from][index]
                    && let Some(origin) = net.origins.first()
                {
                    let location = origin.at(position).without_all();
                    report.failures.push(Failure { location, message });
                }
            });
        }
        Originals(lost)
    }

    /// Writes the annotations. It must run last, once the list items are as the client will see
    /// them.
    pub(super) fn keep(
        &self,
        document: &mut Document<'_>,
        from: Side,
        lost: Originals,
        report: &mut Report,
    ) {
        for (net, kept) in self.nets[from].iter().zip(lost.0) {
            if let Some(net) = net
                && net.can_keep
                && !kept.is_empty()
            {
                let text = net.stash.encode(kept, document);
                report.annotate(document, &net.stash.annotation, &text);
            }
        }
        for net in self.nets(from) {
            if let Some(gaps) = &net.gaps
                && let Some(text) = gaps.close(document)
                && net.can_keep
            {
                report.annotate(document, &gaps.stash.annotation, &text);
            }
        }
    }

    /// Whether this text suits the annotation. `None` if the annotation is not one of the steps'.
    pub(super) fn is_well_formed(&self, key: &str, text: &str) -> Option<bool> {
        for side in [Side::Old, Side::New] {
            for (step, net) in self.steps.iter().zip(&self.nets[side]) {
                let Some(net) = net else { continue };
                if net.stash.annotation == key {
                    return Some(net.stash.is_well_formed(text, |value| {
                        net.is_rearranged || step.fits(side, value, Schema::allows)
                    }));
                }
                if let Some(gaps) = &net.gaps
                    && gaps.stash.annotation == key
                {
                    return Some(gaps.stash.is_well_formed(text, Value::is_array));
                }
            }
        }
        None
    }

    /// The list items that an object of this side leaves out.
    pub(super) fn gaps_in(&self, object: &Value, side: Side) -> GapIndices {
        let mut indices = GapIndices::default();
        for net in self.nets(side.other()) {
            if let Some(gaps) = &net.gaps {
                gaps.read(object, &mut indices);
            }
        }
        indices
    }

    /// Where the steps take what is at these locations.
    pub(super) fn translate(&self, mut locations: Vec<Location>, from: Side) -> Vec<Location> {
        for index in order(self.steps.len(), from) {
            let sources = self.places(index, from);
            let targets = self.places(index, from.other());
            let moves = matches!(self.steps[index].action, Action::Move);
            locations = locations
                .iter()
                .flat_map(|location| follow(location, &sources, &targets, moves))
                .collect();
        }
        locations
    }

    /// Where one side has a step's values: in its fields, or else in the annotation.
    fn places(&self, index: usize, side: Side) -> Vec<Location> {
        let fields = self.steps[index].patterns(side);
        match &self.nets[side.other()][index] {
            Some(net) if fields.is_empty() => vec![Location::annotation(&net.stash.annotation)],
            _ => fields,
        }
    }

    fn nets(&self, side: Side) -> impl DoubleEndedIterator<Item = &SafetyNet> {
        self.nets[side].iter().flatten()
    }
}

/// The indices of the steps, in the order in which they run.
fn order(count: usize, from: Side) -> impl Iterator<Item = usize> {
    (0..count).map(move |index| match from {
        Side::Old => index,
        Side::New => count - 1 - index,
    })
}

fn for_each_with_neighbours(
    steps: &[Step],
    from: Side,
    mut visit: impl FnMut(&Step, &Neighbours<'_>),
) {
    let steps: Vec<&Step> = order(steps.len(), from)
        .map(|index| &steps[index])
        .collect();
    for (index, step) in steps.iter().enumerate() {
        let neighbours = Neighbours {
            from,
            before: &steps[..index],
            after: &steps[index + 1..],
        };
        visit(step, &neighbours);
    }
}
