//! What an install did, or would do, to the objects of a kind.

use std::fmt;

/// One thing that was done to a CRD and its objects. It displays as a line for the admin.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StorageChange {
    /// Every object is stored at `version`, and `status.storedVersions` lists no other.
    #[non_exhaustive]
    Rewritten {
        /// The CRD's name.
        crd: String,
        /// The stored version.
        version: String,
        /// How many objects were written.
        objects: usize,
    },
    /// The CRD has lost these versions, and no object's `managedFields` name them.
    #[non_exhaustive]
    Retired {
        /// The CRD's name.
        crd: String,
        /// The versions that were removed.
        versions: Vec<String>,
        /// How many objects had their `managedFields` converted.
        objects: usize,
    },
    /// Some `managedFields` were at a version that no manager could convert. Their entries now
    /// name the stored version, so a field that has moved between the two has no manager.
    #[non_exhaustive]
    Relabelled {
        /// The CRD's name.
        crd: String,
        /// How many objects had such entries.
        objects: usize,
    },
}

impl fmt::Display for StorageChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rewritten {
                crd,
                version,
                objects,
            } => write!(
                f,
                "{crd}: rewrote {} at {version}; storedVersions is [{version}]",
                count(*objects)
            ),
            Self::Retired {
                crd,
                versions,
                objects,
            } => write!(
                f,
                "{crd}: retired {}; converted the managedFields of {}",
                versions.join(", "),
                count(*objects)
            ),
            Self::Relabelled { crd, objects } => write!(
                f,
                "{crd}: relabelled the managedFields of {}, which no manager could convert; \
                 a field that has moved has no field manager until it is applied again",
                count(*objects)
            ),
        }
    }
}

fn count(objects: usize) -> String {
    match objects {
        1 => "1 object".to_owned(),
        _ => format!("{objects} objects"),
    }
}
