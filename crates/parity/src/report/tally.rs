//! Counts the cases, and groups their differences.

use super::{Difference, Example, Operation, Report};
use crate::{
    Mismatch, Recording, Subject,
    cases::{Base, EditKind, Origin, Question, Suite},
    compare::{Finding, pattern_of},
};
use std::collections::{BTreeMap, BTreeSet};

pub(crate) struct Tally {
    report: Report,
    /// By kind, mismatch, operation and field, which is the report's order.
    groups: BTreeMap<(String, Mismatch, Operation, String), Difference>,
}

impl Tally {
    pub(crate) fn new(recording: &Recording) -> Self {
        let lacks_valid_object = |suite: &&Suite| {
            let mut cases = suite.bases.iter().flat_map(|base| &base.cases);
            cases.all(|case| case.old.accepted().is_none())
        };
        let unproven = recording.suites.iter().filter(lacks_valid_object);
        let report = Report {
            without_valid_object: unproven.map(|suite| suite.subject.to_string()).collect(),
            group: recording.group().to_owned(),
            seed: recording.seed,
            not_checked: recording.notes.clone(),
            ..Report::default()
        };
        Self {
            report,
            groups: BTreeMap::new(),
        }
    }

    /// `findings` is `None` for a case that was not compared.
    pub(crate) fn add(
        &mut self,
        subject: &Subject,
        base: &Base,
        question: &Question,
        findings: Option<Vec<Finding>>,
    ) {
        let report = &mut self.report;
        let Some(findings) = findings else {
            report.skipped += 1;
            return;
        };
        report.total.add(findings.is_empty());
        if let Question::Create(Some(edit)) = question
            && matches!(edit.kind, EditKind::LeftOut | EditKind::Wrong)
            && !findings
                .iter()
                .any(|finding| finding.mismatch == Mismatch::NotServed)
        {
            let is_equal = findings.iter().all(|finding| match finding.mismatch {
                Mismatch::OtherField => true,
                Mismatch::Refuses | Mismatch::Accepts => false,
                _ => finding.field.is_in("metadata"),
            });
            let kind = subject.resource.kind.clone();
            report.changed_creates.add(is_equal);
            report
                .changed_creates_by_kind
                .entry(kind)
                .or_default()
                .add(is_equal);
        }
        for finding in findings {
            self.group(subject, base, question, finding);
        }
    }

    pub(crate) fn finish(mut self) -> Report {
        // A default that creates lack is one thing to do, though updates lack it too.
        let mut differences: Vec<Difference> = Vec::new();
        for difference in self.groups.into_values() {
            let is_repeat = |earlier: &&mut Difference| {
                (&earlier.kind, earlier.mismatch, &earlier.field)
                    == (&difference.kind, difference.mismatch, &difference.field)
                    && difference.operation == Operation::Update
                    && difference.mismatch.is_in_values()
            };
            match differences.iter_mut().find(is_repeat) {
                Some(earlier) => {
                    earlier.count += difference.count;
                    earlier.versions.extend(difference.versions);
                    earlier.stored_objects.extend(difference.stored_objects);
                }
                None => differences.push(difference),
            }
        }
        self.report.differences = differences;
        self.report
    }

    fn group(&mut self, subject: &Subject, base: &Base, question: &Question, finding: Finding) {
        let own_version = &subject.resource.version;
        let (mut operation, version) = match question {
            Question::Create(_) => (Operation::Create, own_version),
            Question::Update(_) => (Operation::Update, own_version),
            Question::View(version) => (Operation::View, version),
        };
        let mismatch = finding.mismatch;
        let is_served = mismatch != Mismatch::NotServed;
        if !is_served {
            operation = Operation::Create;
        }

        let kind = subject.resource.kind.clone();
        let field = finding.field.to_string();
        let key = (kind.clone(), mismatch, operation, field.clone());
        let difference = self.groups.entry(key).or_insert_with(|| Difference {
            kind,
            field,
            operation,
            mismatch,
            versions: BTreeSet::new(),
            count: 0,
            example: None,
            stored_objects: BTreeSet::new(),
        });
        difference.count += 1;
        // A view also fails if the version that it starts from is missing, which the creates show.
        if is_served || !matches!(question, Question::View(_)) {
            difference.versions.insert(version.clone());
        }
        if !is_served {
            return;
        }

        if let Origin::Private(name) = &base.origin {
            difference.stored_objects.insert(name.clone());
            return;
        }
        // An edit elsewhere is only a part of the request, which shrinking may take out.
        let edited = question
            .edit()
            .map(|edit| pattern_of(subject, &edit.location));
        let example = if operation == Operation::Create && edited.as_ref() != Some(&finding.field) {
            let request = question.request(&base.object);
            Example::new(subject, &request, &Question::Create(None), finding)
        } else {
            Example::new(subject, &base.object, question, finding)
        };
        let size = |example: &Example| example.request.to_string().len();
        let smallest = difference.example.as_ref();
        if smallest.is_none_or(|smallest| size(&example) < size(smallest)) {
            difference.example = Some(example);
        }
    }
}
