//! A recording as a file: one JSON document, with a line for each kind, base and case.

use super::Recording;
use crate::{
    RecordingError, Subject,
    cases::{Base, Case, Origin, Question, Suite},
    outcome::{Fault, Outcome, compared_part},
};
use json_patch::Patch;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, ser::Formatter};
use slipway_apply::{Resource, json::fields};
use std::{
    fs,
    io::{self, Read, Write},
    path::{self, Path},
};
use tempfile::NamedTempFile;

const KIND: &str = "ParityRecording";
const FORMAT_VERSION: u32 = 1;
const MAX_FILE_BYTES: usize = 64 << 20;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct File {
    kind: String,
    format_version: u32,
    group: String,
    seed: u64,
    kubernetes_version: Option<String>,
    has_stored_values: bool,
    notes: Vec<String>,
    resources: Vec<ResourceLine>,
    bases: Vec<BaseLine>,
    cases: Vec<CaseLine>,
}

#[derive(Deserialize, Serialize)]
struct ResourceLine {
    kind: String,
    version: String,
    plural: String,
    namespaced: bool,
    schema: Value,
}

#[derive(Deserialize, Serialize)]
struct BaseLine {
    /// An index into the resources.
    resource: usize,
    origin: Origin,
    object: Value,
}

#[derive(Deserialize, Serialize)]
struct CaseLine {
    /// An index into the bases.
    base: usize,
    #[serde(flatten)]
    question: Question,
    #[serde(flatten)]
    answer: AnswerLine,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
enum AnswerLine {
    /// What the server made of the request.
    Accepted(Patch),
    Refused(Vec<Fault>),
}

impl Recording {
    /// Saves it, whole or not at all. It replaces an earlier recording, but no other file.
    pub fn write(&self, path: &Path) -> Result<(), RecordingError> {
        Self::check_writable(path)?;
        let failed = |cause| write_error(path, cause);
        let mut bytes = Vec::new();
        let mut serializer = serde_json::Serializer::with_formatter(&mut bytes, Lines::default());
        let serialized = self.to_file().serialize(&mut serializer);
        serialized.map_err(|error| failed(error.into()))?;
        bytes.push(b'\n');
        if bytes.len() > MAX_FILE_BYTES {
            let reason = "it would be too large to read again. Ask for fewer cases or kinds";
            return Err(failed(io::Error::other(reason)));
        }
        replace(path, &bytes, self.has_stored_values).map_err(failed)
    }

    /// Fails if [`write`](Self::write) would not get a file at `path`. Call it before recording.
    pub fn check_writable(path: &Path) -> Result<(), RecordingError> {
        let failed = |cause| write_error(path, cause);
        temporary_file(path).map_err(failed)?;
        let is_free = path
            .metadata()
            .ok()
            .is_none_or(|file| file.is_file() && file.len() == 0);
        let is_recording =
            || path.is_file() && read_json(path).is_ok_and(|file| file["kind"] == KIND);
        if !is_free && !is_recording() {
            let reason = "a file that is not a recording has that name";
            return Err(failed(io::Error::other(reason)));
        }
        Ok(())
    }

    /// Reads a file that [`write`](Self::write) made.
    pub fn read(path: &Path) -> Result<Self, RecordingError> {
        let recording = read_json(path).and_then(Self::from_document);
        recording.map_err(|reason| RecordingError::Read {
            path: path.to_owned(),
            reason,
        })
    }

    fn to_file(&self) -> File {
        let mut file = File {
            kind: KIND.to_owned(),
            format_version: FORMAT_VERSION,
            group: self.group().to_owned(),
            seed: self.seed,
            kubernetes_version: self.kubernetes_version.clone(),
            has_stored_values: self.has_stored_values,
            notes: self.notes.clone(),
            resources: Vec::new(),
            bases: Vec::new(),
            cases: Vec::new(),
        };
        for Suite { subject, bases } in &self.suites {
            for base in bases {
                if let Origin::Private(_) = base.origin {
                    continue;
                }
                for Case { question, old } in &base.cases {
                    let request = compared_part(subject, &question.request(&base.object));
                    let answer = match old {
                        Outcome::Accepted(object) => {
                            AnswerLine::Accepted(json_patch::diff(&request, object))
                        }
                        Outcome::Refused(faults) => AnswerLine::Refused(faults.clone()),
                    };
                    file.cases.push(CaseLine {
                        base: file.bases.len(),
                        question: question.clone(),
                        answer,
                    });
                }
                file.bases.push(BaseLine {
                    resource: file.resources.len(),
                    origin: base.origin.clone(),
                    object: base.object.clone(),
                });
            }
            file.resources.push(ResourceLine {
                kind: subject.resource.kind.clone(),
                version: subject.resource.version.clone(),
                plural: subject.resource.plural.clone(),
                namespaced: subject.is_namespaced,
                schema: outline(&subject.schema),
            });
        }
        file
    }

    fn from_document(document: Value) -> Result<Self, String> {
        if document["kind"] != KIND {
            return Err("`migrate parity --record` did not write it".to_owned());
        }
        let version = &document["formatVersion"];
        if *version != FORMAT_VERSION {
            return Err(format!(
                "its format is {version}, and this release reads {FORMAT_VERSION}"
            ));
        }
        let file: File =
            serde_path_to_error::deserialize(document).map_err(|error| error.to_string())?;
        if file.cases.is_empty() {
            return Err("it has no cases".to_owned());
        }

        let suite = |line: ResourceLine| Suite {
            subject: Subject {
                resource: Resource::new(&file.group, &line.version, &line.kind, &line.plural),
                is_namespaced: line.namespaced,
                schema: line.schema,
            },
            bases: Vec::new(),
        };
        let mut suites: Vec<Suite> = file.resources.into_iter().map(suite).collect();
        let mut places = Vec::new();
        for (number, line) in file.bases.into_iter().enumerate() {
            let is_named = line.object["metadata"]["name"].is_string();
            let suite = suites.get_mut(line.resource).filter(|_| is_named);
            let suite = suite.ok_or(format!("bases[{number}] has no resource or no name"))?;
            places.push((line.resource, suite.bases.len()));
            suite.bases.push(Base {
                object: line.object,
                origin: line.origin,
                cases: Vec::new(),
            });
        }
        for (number, line) in file.cases.into_iter().enumerate() {
            let place = places.get(line.base);
            let (suite, base) = place.ok_or(format!("cases[{number}] has no base"))?;
            let Suite { subject, bases } = &mut suites[*suite];
            let base = &mut bases[*base];
            let question = line.question;
            let old = match line.answer {
                AnswerLine::Refused(faults) => Outcome::Refused(faults),
                AnswerLine::Accepted(patch) => {
                    let mut object = compared_part(subject, &question.request(&base.object));
                    let patched = json_patch::patch(&mut object, &patch);
                    patched.map_err(|error| format!("cases[{number}]: {error}"))?;
                    Outcome::Accepted(object)
                }
            };
            base.cases.push(Case { question, old });
        }
        Ok(Self {
            seed: file.seed,
            kubernetes_version: file.kubernetes_version,
            has_stored_values: file.has_stored_values,
            notes: file.notes,
            suites,
        })
    }
}

/// The fields and types of a schema, which is all that a replay needs of it.
fn outline(schema: &Value) -> Value {
    let mut kept = Map::new();
    for (keyword, value) in fields(schema) {
        let value = match keyword.as_str() {
            "type" | "x-kubernetes-int-or-string" => value.clone(),
            "items" | "additionalProperties" if value.is_object() => outline(value),
            "properties" => {
                let outlines = fields(value).map(|(name, field)| (name.clone(), outline(field)));
                Value::Object(outlines.collect())
            }
            _ => continue,
        };
        kept.insert(keyword.clone(), value);
    }
    Value::Object(kept)
}

fn read_json(path: &Path) -> Result<Value, String> {
    let mut bytes = Vec::new();
    let limit = MAX_FILE_BYTES as u64 + 1;
    let read = fs::File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
    if read.map_err(|error| error.to_string())? > MAX_FILE_BYTES {
        return Err(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20));
    }
    // This follows a byte-order mark.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err("it is not UTF-8".to_owned());
    }
    serde_json::from_str(&text).map_err(|error| format!("it is not whole JSON: {error}"))
}

fn write_error(path: &Path, cause: io::Error) -> RecordingError {
    let path = path.to_owned();
    RecordingError::Write { path, cause }
}

/// It has the mode 0600.
fn temporary_file(beside: &Path) -> io::Result<NamedTempFile> {
    let path = path::absolute(beside)?;
    NamedTempFile::new_in(path.parent().unwrap_or(&path))
}

fn replace(path: &Path, bytes: &[u8], is_private: bool) -> io::Result<()> {
    let mut file = temporary_file(path)?;
    file.write_all(bytes)?;
    if !is_private {
        let readable = std::os::unix::fs::PermissionsExt::from_mode(0o644);
        file.as_file().set_permissions(readable)?;
    }
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// Compact JSON in which each item of the outermost lists has a line, so that it diffs well.
#[derive(Default)]
struct Lines {
    depth: usize,
}

impl Formatter for Lines {
    fn begin_array<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.depth += 1;
        writer.write_all(b"[")
    }

    fn end_array<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.depth -= 1;
        writer.write_all(if self.depth == 0 { b"\n]" } else { b"]" })
    }

    fn begin_array_value<W: Write + ?Sized>(
        &mut self,
        writer: &mut W,
        is_first: bool,
    ) -> io::Result<()> {
        if !is_first {
            writer.write_all(b",")?;
        }
        if self.depth == 1 {
            writer.write_all(b"\n")?;
        }
        Ok(())
    }
}
