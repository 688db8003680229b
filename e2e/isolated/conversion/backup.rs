//! A kind that is converted as a whole, as with kubebuilder. Its fields are required, and going to
//! v1 loses the seconds of the interval and `encrypted`.

use slipway_framework::prelude::*;

const MAX_WORKERS: i32 = 10;

pub fn kind() -> Kind {
    Kind::stored_as::<v2::Backup>()
        .also_serves::<v1::Backup>(Conversion::whole::<v1::Backup, v2::Backup>())
        .validator(validate)
        .build()
}

fn validate(backup: &v2::Backup, faults: &mut Faults) {
    let workers = backup.spec.workers;
    if workers > MAX_WORKERS {
        let path = Path::new("spec.workers");
        faults.refuse(Fault::invalid(path, workers, "is too many"));
    }
}

impl From<v1::Backup> for v2::Backup {
    fn from(old: v1::Backup) -> Self {
        Self {
            metadata: old.metadata,
            spec: v2::BackupSpec {
                source: v2::Source {
                    volume: old.spec.volume,
                },
                interval_seconds: old.spec.interval_minutes.saturating_mul(60),
                workers: old.spec.replicas,
                destination: old.spec.bucket,
                encrypted: None,
            },
            status: old.status.map(|status| v2::BackupStatus {
                workers: status.replicas,
            }),
        }
    }
}

impl From<v2::Backup> for v1::Backup {
    fn from(new: v2::Backup) -> Self {
        Self {
            metadata: new.metadata,
            spec: v1::BackupSpec {
                volume: new.spec.source.volume,
                interval_minutes: new.spec.interval_seconds / 60,
                replicas: new.spec.workers,
                bucket: new.spec.destination,
            },
            status: new.status.map(|status| v1::BackupStatus {
                replicas: status.workers,
            }),
        }
    }
}

mod v1 {
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};
    use slipway_framework::prelude::*;

    #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
    #[kube(group = "example.com", version = "v1", kind = "Backup", namespaced)]
    #[kube(status = "BackupStatus")]
    #[kube(scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.replicas"
    ))]
    #[serde(rename_all = "camelCase")]
    pub struct BackupSpec {
        pub volume: String,
        pub interval_minutes: i64,
        pub replicas: i32,
        pub bucket: Option<String>,
    }

    #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
    pub struct BackupStatus {
        pub replicas: i32,
    }
}

mod v2 {
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};
    use slipway_framework::prelude::*;

    #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
    #[kube(group = "example.com", version = "v2", kind = "Backup", namespaced)]
    #[kube(status = "BackupStatus")]
    #[kube(scale(
        spec_replicas_path = ".spec.workers",
        status_replicas_path = ".status.workers"
    ))]
    #[serde(rename_all = "camelCase")]
    pub struct BackupSpec {
        pub source: Source,
        pub interval_seconds: i64,
        pub workers: i32,
        pub destination: Option<String>,
        pub encrypted: Option<bool>,
    }

    #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
    pub struct Source {
        pub volume: String,
    }

    #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
    pub struct BackupStatus {
        pub workers: i32,
    }
}
