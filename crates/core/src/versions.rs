//! A kind's versions, and the conversions that connect them.
//!
//! They form a tree around the stored version, so there is one route between any two.

use crate::{
    Conversion, KindError,
    conversion::{Converter, Endpoints, PreservedField, Side, Sides, Spelling},
    crd,
    schema::Schema,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

/// A conversion as the author registered it, with the derived CRDs of its two types.
pub(crate) type Declared = (Sides<CustomResourceDefinition>, Conversion);

pub(crate) struct Version {
    pub(crate) name: String,
    pub(crate) schema: Schema,
    /// Its place among the kind's versions.
    pub(crate) index: usize,
    /// Whether it came before the stored version, so that its manifests may predate a rule.
    pub(crate) is_older: bool,
    pub(crate) spellings: Vec<Spelling>,
    /// The first edge on the way to the stored version, and the side that this version is of it.
    toward_stored: Option<(usize, Side)>,
}

impl Version {
    fn new(crd: &CustomResourceDefinition, index: usize) -> Self {
        Self {
            name: crd::version_name(crd).to_owned(),
            schema: crd::object_schema(crd),
            index,
            is_older: false,
            spellings: Vec::new(),
            toward_stored: None,
        }
    }

    pub(crate) fn is_stored(&self) -> bool {
        self.index == 0
    }

    pub(crate) fn has_spec(&self) -> bool {
        self.schema.at("spec").is_some()
    }
}

/// The conversion between two versions, which it names by their indices.
pub(crate) struct Edge {
    /// Its place among the kind's conversions.
    pub(crate) index: usize,
    pub(crate) converter: Converter,
    pub(crate) ends: Sides<usize>,
}

/// One conversion of a route, in the direction that the route takes.
#[derive(Clone, Copy)]
pub(crate) struct Hop<'a> {
    pub(crate) edge: &'a Edge,
    pub(crate) from: Side,
}

pub(crate) struct Versions {
    /// The stored one first, and then the others as they were registered.
    pub(crate) all: Vec<Version>,
    pub(crate) edges: Vec<Edge>,
}

impl Versions {
    /// Also returns each version's CRD.
    pub(crate) fn new(
        stored: CustomResourceDefinition,
        declared: Vec<Declared>,
    ) -> Result<(Self, Vec<CustomResourceDefinition>), KindError> {
        let mut crds = vec![stored];
        let mut tables = Vec::new();
        for (pair, table) in declared {
            let ends = Sides::try_from_fn(|side| index_of(&pair[side], &mut crds))?;
            tables.push((ends, table));
        }

        let all = crds.iter().enumerate();
        let mut versions = Self {
            all: all.map(|(index, crd)| Version::new(crd, index)).collect(),
            edges: Vec::new(),
        };
        let has_status = crds.iter().any(crd::has_status);
        for (ends, table) in tables {
            versions.add_edge(ends, table, &crds[0].spec.group, has_status)?;
        }
        versions.connect()?;
        versions.check_annotations()?;
        Ok((versions, crds))
    }

    pub(crate) fn stored(&self) -> &Version {
        &self.all[0]
    }

    /// The conversions that lead from one version to another, in order.
    pub(crate) fn route(&self, from: &Version, to: &Version) -> Vec<Hop<'_>> {
        let mut inward = self.way_to_stored(from);
        let mut outward = self.way_to_stored(to);
        while !inward.is_empty() && inward.last() == outward.last() {
            inward.pop();
            outward.pop();
        }
        let outward = outward
            .into_iter()
            .rev()
            .map(|(edge, side)| (edge, side.other()));
        let hops = inward.into_iter().chain(outward).map(|(edge, from)| Hop {
            edge: &self.edges[edge],
            from,
        });
        hops.collect()
    }

    /// Each conversion, with its side that is nearer to this version.
    pub(crate) fn seen_from(&self, version: &Version) -> Vec<Hop<'_>> {
        let last_hop = |other| self.route(version, other).pop();
        self.all.iter().filter_map(last_hop).collect()
    }

    pub(crate) fn converters(&self) -> impl Iterator<Item = &Converter> {
        self.edges.iter().map(|edge| &edge.converter)
    }

    fn way_to_stored<'a>(&'a self, mut version: &'a Version) -> Vec<(usize, Side)> {
        let mut way = Vec::new();
        while let Some((edge, side)) = version.toward_stored {
            way.push((edge, side));
            version = &self.all[self.edges[edge].ends[side.other()]];
        }
        way
    }

    fn add_edge(
        &mut self,
        ends: Sides<usize>,
        table: Conversion,
        group: &str,
        has_status: bool,
    ) -> Result<(), KindError> {
        let endpoints = Endpoints {
            prefix: format!("conversion.{group}/"),
            versions: Sides::from_fn(|side| self.all[ends[side]].name.as_str()),
            schemas: Sides::from_fn(|side| &self.all[ends[side]].schema),
            has_status,
        };
        let converter = Converter::new(table, &endpoints).map_err(|error| KindError::Table {
            old: endpoints.versions.old.to_owned(),
            new: endpoints.versions.new.to_owned(),
            error,
        })?;
        self.all[ends.old]
            .spellings
            .extend_from_slice(converter.spellings());
        self.edges.push(Edge {
            index: self.edges.len(),
            converter,
            ends,
        });
        Ok(())
    }

    /// A preserved field's annotation is named by its path alone, which two conversions can share.
    fn check_annotations(&self) -> Result<(), KindError> {
        let mut earlier: Vec<&PreservedField> = Vec::new();
        for converter in self.converters() {
            let fields = converter
                .only_in(Side::Old)
                .iter()
                .chain(converter.only_in(Side::New));
            for field in fields.clone() {
                if earlier.iter().any(|other| field.clashes_with(other)) {
                    return Err(KindError::ReusedPath(field.path.clone()));
                }
            }
            earlier.extend(fields);
        }
        Ok(())
    }

    /// Finds each version's way to the stored one, and makes sure that it is the only way.
    fn connect(&mut self) -> Result<(), KindError> {
        let mut reached = vec![0];
        let mut unused: Vec<usize> = (0..self.edges.len()).collect();
        while let Some(place) = unused.iter().position(|edge| {
            let ends = &self.edges[*edge].ends;
            reached.contains(&ends.old) || reached.contains(&ends.new)
        }) {
            let edge = unused.remove(place);
            let ends = &self.edges[edge].ends;
            let side = if reached.contains(&ends.new) {
                Side::Old
            } else {
                Side::New
            };
            if ends.old == ends.new || reached.contains(&ends[side]) {
                return Err(KindError::SecondRoute {
                    old: self.all[ends.old].name.clone(),
                    new: self.all[ends.new].name.clone(),
                });
            }
            reached.push(ends[side]);

            // Only a conversion with the stored version itself says which of the two came first.
            let sorts_before = generation(&self.all[ends[side]]) < generation(self.stored());
            let version = &mut self.all[ends[side]];
            version.is_older = ends.new == 0 || (ends.old != 0 && sorts_before);
            version.toward_stored = Some((edge, side));
        }

        match self
            .all
            .iter()
            .find(|version| !reached.contains(&version.index))
        {
            Some(version) => Err(KindError::NoRoute {
                version: version.name.clone(),
                stored: self.stored().name.clone(),
            }),
            None => Ok(()),
        }
    }
}

/// Sorts as versions are released: v1alpha1, v1beta1, v1, v2alpha1.
fn generation(version: &Version) -> impl Ord + use<> {
    kube::core::Version::parse(&version.name).generation()
}

/// The place of a version's CRD among `crds`, whose first is the stored one. A new one is added.
fn index_of(
    crd: &CustomResourceDefinition,
    crds: &mut Vec<CustomResourceDefinition>,
) -> Result<usize, KindError> {
    let version = crd::version_name(crd);
    let ours = &crd.spec;
    let stored = &crds[0].spec;
    for (what, found, expected) in [
        ("group", &ours.group, &stored.group),
        ("kind", &ours.names.kind, &stored.names.kind),
        ("plural", &ours.names.plural, &stored.names.plural),
        ("scope", &ours.scope, &stored.scope),
    ] {
        if found != expected {
            return Err(KindError::OtherKind {
                version: version.to_owned(),
                what,
                found: found.clone(),
                expected: expected.clone(),
            });
        }
    }

    let Some(index) = crds
        .iter()
        .position(|known| crd::version_name(known) == version)
    else {
        crds.push(crd.clone());
        return Ok(crds.len() - 1);
    };
    if crds[index].spec.versions != crd.spec.versions {
        return Err(KindError::TwoTypes(version.to_owned()));
    }
    Ok(index)
}
