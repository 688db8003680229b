//! Plays a history on the API server, and compares every answer with the model.

use super::{
    document::{self, NAME},
    fields::{Field, Version},
    history::Step,
    model::Model,
};
use crate::{
    harness::*,
    isolated::{
        conversion::{LocalSpace, local_space},
        mixed_clients::{
            history::Verb,
            reader::Reader,
            runner::{Failure, conflicting_managers},
        },
    },
};

struct Driver {
    space: LocalSpace,
    model: Model,
    step: usize,
    /// One for each version.
    readers: Vec<Reader>,
    /// The routes' names, in the order that every version must show.
    order: Vec<String>,
    requests: Vec<String>,
}

pub async fn run(steps: &[Step]) -> Result<(), Failure> {
    let mut driver = Driver {
        space: local_space().await,
        model: Model::default(),
        step: 0,
        readers: Vec::new(),
        order: Vec::new(),
        requests: Vec::new(),
    };
    let played = driver.play(steps).await;
    played.map_err(|problem| Failure {
        step: driver.step,
        problem,
        requests: driver.requests,
    })
}

impl Driver {
    async fn play(&mut self, steps: &[Step]) -> Result<(), String> {
        for version in Version::ALL {
            let reader = Reader::start(&self.space, version.kind()).await;
            self.readers.push(reader);
        }
        for (index, step) in steps.iter().enumerate() {
            self.step = index;
            self.take(step).await?;
            self.read().await?;
        }
        for reader in self.readers.drain(..) {
            reader.check_watch().await?;
        }
        Ok(())
    }

    async fn take(&mut self, step: &Step) -> Result<(), String> {
        let reply = self.write(step).await;
        if self.is_refusal_to_drop_the_port(step, &reply) {
            return Ok(());
        }
        let expected = self.model.take(step);
        match (&expected, reply.code) {
            (Ok(()), 200 | 201) => self.note_order(step, &reply.body),
            (Err(managers), 409) if *managers == conflicting_managers(&reply) => Ok(()),
            _ => Err(format!(
                "expected {expected:?}, got {} {}",
                reply.code, reply.body["message"]
            )),
        }
    }

    /// While the join fails, the API server may prune a port that is being applied, depending on the
    /// order in which it visits the versions. Admission cannot know the value, so it refuses the
    /// apply, and the object must stay as it is.
    fn is_refusal_to_drop_the_port(&self, step: &Step, reply: &Reply) -> bool {
        let reason = "spec.port: Forbidden: server-side apply would drop this field";
        matches!(step.verb, Verb::Apply { .. })
            && step.set.contains_key(&Field::Port)
            && self.model.edited(step).join_fails()
            && reply.code == 422
            && text(&reply.body["message"]).contains(reason)
    }

    /// Checks that the routes which a step sent are in its order. Where an apply leaves the others
    /// is up to the API server.
    fn note_order(&mut self, step: &Step, written: &Value) -> Result<(), String> {
        let names = document::route_names(written);
        let is_apply = matches!(step.verb, Verb::Apply { .. });
        let is_sent =
            |name: &&str| !is_apply || step.set.keys().any(|field| field.route() == Some(name));
        let positions = names
            .iter()
            .copied()
            .filter(is_sent)
            .map(|name| step.order.iter().position(|sent| *sent == name));
        if !positions.is_sorted() {
            return Err(format!("the routes were written as {names:?}"));
        }
        self.order = names.into_iter().map(str::to_owned).collect();
        Ok(())
    }

    async fn write(&mut self, step: &Step) -> Reply {
        let version = step.version;
        let kind = version.kind();
        let query = format!("?fieldManager={}", step.manager);
        let target = format!("{NAME}{query}");
        let manifest = document::render(&step.set, version, &step.order);
        let edited = self.model.edited(step);
        let before = self.model.views.at(version);
        let patch = document::merge_patch(before, edited.at(version), version, &step.order);

        let is_apply = matches!(step.verb, Verb::Apply { .. });
        let sent = if is_apply { &manifest } else { &patch };
        self.requests.push(format!(
            "  {} {version:?} {:?} {} {}",
            step.manager, step.verb, sent["metadata"], sent["spec"]
        ));

        let space = &self.space;
        match (step.verb, self.readers[version as usize].last()) {
            (Verb::Apply { force }, _) => {
                let target = format!("{target}&force={force}");
                space.apply(kind, &target, &manifest).await
            }
            (_, None) => {
                let json = "application/json";
                space.call("POST", kind, &query, json, &manifest).await
            }
            (Verb::Patch, Some(_)) => space.patch(kind, &target, patch).await,
            (Verb::Put, Some(read)) => {
                let edited = merged(read.clone(), patch);
                space.replace(kind, &target, &edited).await
            }
        }
    }

    async fn read(&mut self) -> Result<(), String> {
        let mut objects = Vec::new();
        for version in Version::ALL {
            let reader = &mut self.readers[version as usize];
            let object = reader.read(&self.space, NAME).await?;
            let mut differences = document::differences(&self.model, version, &object);
            let names = document::route_names(&object);
            if names != self.order {
                differences.push(format!("has the routes {names:?}, not {:?}", self.order));
            }
            if !differences.is_empty() {
                return Err(format!("at {version:?} it {}", differences.join(", ")));
            }
            objects.push(object);
        }

        // Managed fields are a part of server-side apply, which is supported from 1.22 on.
        if cluster_minor() >= 22 {
            let differences = document::manager_differences(&self.model, &objects);
            if !differences.is_empty() {
                return Err(format!("managedFields {}", differences.join(", ")));
            }
        }
        Ok(())
    }
}
