//! Converts a kind's objects between any two of its versions.

use crate::{
    ConversionError, Kind, ListConversionError,
    conversion::{Document, Failure, LIST, Scanner},
    versions::Version,
};
use serde_json::Value;

/// A temporary version that a migration adds to a CRD, to write objects through while an old server
/// still answers the other versions. It is another name for the stored version.
pub const STAGING_VERSION: &str = "migration-staging";

/// What happened on the way from one version to another.
#[derive(Default)]
pub(crate) struct RouteReport<'a> {
    /// Whether the annotations had no room for something that had to be kept.
    pub(crate) lacks_room: bool,
    /// Each with the version that its location belongs to.
    pub(crate) failures: Vec<(&'a Version, Failure)>,
}

impl Kind {
    /// Converts an object, or any fragment of one, to the version named `to`.
    ///
    /// The version may be given with or without the group. The object is neither defaulted nor
    /// validated: for a manifest that no server has checked, see [`Self::convert_offline`].
    pub fn convert(&self, object: &Value, to: &str) -> Result<Value, ConversionError> {
        Ok(self.convert_with_report(object, to)?.0)
    }

    pub(crate) fn convert_with_report(
        &self,
        object: &Value,
        to: &str,
    ) -> Result<(Value, RouteReport<'_>), ConversionError> {
        let mut document = Document::Parsed(object.clone());
        let report = self.convert_document(&mut document, to)?;
        Ok((document.into_value()?, report))
    }

    /// Converts a list of objects as JSON text, and appends the converted list to `output`.
    ///
    /// This is for the conversion webhook, which gets thousands of objects in one request. `path`
    /// names the fields that lead from the root of `json` to the list, such as
    /// `["request", "objects"]`. Only one object at a time is split up, and only as far as the
    /// tables look into it. The rest is copied as text, however deeply it nests.
    ///
    /// The text after the list is not checked. After an error, `output` holds part of a list.
    pub fn convert_list(
        &self,
        json: &str,
        path: &[&str],
        to: &str,
        output: &mut Vec<u8>,
    ) -> Result<(), ListConversionError> {
        use ListConversionError::{Item, NotAList};

        let mut scanner = Scanner::at(json, path).ok_or(NotAList)?;
        let mut has_more = scanner.enter(LIST).ok_or(NotAList)?;
        let mut index = 0;

        output.push(b'[');
        while has_more {
            if index > 0 {
                output.push(b',');
            }
            let mut document = Document::read(&mut scanner, &self.outline).ok_or(NotAList)?;
            self.convert_document(&mut document, to)
                .and_then(|_report| Ok(document.write(output)?))
                .map_err(|error| Item { index, error })?;

            has_more = scanner.advance(LIST).ok_or(NotAList)?;
            index += 1;
        }
        output.push(b']');
        Ok(())
    }

    fn convert_document(
        &self,
        document: &mut Document<'_>,
        to: &str,
    ) -> Result<RouteReport<'_>, ConversionError> {
        let api_version = document
            .get("apiVersion")
            .and_then(|field| field.to_text())
            .ok_or(ConversionError::NoApiVersion)?;
        let (from, is_from_staging) = self.version_or_staging(&api_version)?;
        let (to, is_to_staging) = self.version_or_staging(to)?;
        let mut report = RouteReport::default();
        if from.index == to.index && is_from_staging == is_to_staging {
            return Ok(report);
        }

        for hop in self.versions.route(from, to) {
            let source = &self.versions.all[hop.edge.ends[hop.from]];
            // Older versions show no status in place of the default one. Nothing is lost, because
            // the API server applies the default whenever it reads the stored version.
            if self.has_default_status
                && source.is_stored()
                && to.is_older
                && document.get("status").is_some_and(is_default_status)
            {
                document.remove("status");
            }

            let hop_report = hop.edge.converter.convert(document, hop.from);
            report.lacks_room |= hop_report.lacks_room;
            let failures = hop_report.failures.into_iter();
            report
                .failures
                .extend(failures.map(|failure| (source, failure)));
        }

        for empty in &self.empty_objects {
            if empty.version == to.name && (empty.is_shown)() && document.get(&empty.path).is_none()
            {
                document.put(&empty.path, Document::Raw("{}"));
            }
        }

        let api_version = if is_to_staging {
            format!("{}/{STAGING_VERSION}", self.group())
        } else {
            self.api_version(to)
        };
        document.put("apiVersion", Document::Parsed(api_version.into()));
        Ok(report)
    }

    /// The version of this name, and whether that was the staging version's.
    fn version_or_staging(&self, name: &str) -> Result<(&Version, bool), ConversionError> {
        let is_staging = name.rsplit('/').next() == Some(STAGING_VERSION);
        match self.versions.all.iter().find(|version| version.is_stored()) {
            Some(stored) if is_staging => Ok((stored, true)),
            _ => Ok((self.version(name)?, false)),
        }
    }
}

/// Whether this is the status that `KindBuilder::pending_until_observed` gives a new object.
fn is_default_status(status: &mut Document<'_>) -> bool {
    let Some(fields) = status.fields() else {
        return false;
    };
    let generation = fields.get("observedGeneration");
    fields.len() == 1 && generation.is_some_and(|generation| generation.to_json() == "-1")
}
