//! For unit tests: a program whose kinds differ in their groups and their versions.

use crate::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "a.example.com", version = "v2", kind = "Job", root = "JobV2")]
struct JobV2Spec {}

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "a.example.com", version = "v10")]
#[kube(kind = "Job", root = "JobV10")]
struct JobV10Spec {}

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "a.example.com", version = "v11alpha1", kind = "Job")]
struct JobSpec {}

/// The core group has a kind of this name too.
#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "a.example.com", version = "v1", kind = "Service")]
struct ServiceSpec {}

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "b.example.com", version = "v1beta1")]
#[kube(kind = "Job", root = "OtherJob")]
struct OtherJobSpec {}

pub(super) fn program() -> Program {
    let job = Kind::stored_as::<Job>()
        .also_serves::<JobV10>(Conversion::new())
        .also_serves::<JobV2>(Conversion::new())
        .build();
    let operator = Operator::new("jobs")
        .register(Registration::new(job))
        .register(Registration::new(Kind::stored_as::<Service>().build()))
        .register(Registration::new(Kind::stored_as::<OtherJob>().build()));
    Program::new("jobs", "1.0.0", operator)
}
