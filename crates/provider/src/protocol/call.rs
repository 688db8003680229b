//! The calls of the protocol.

/// The version of the protocol, with which each call's path starts.
pub const VERSION: &str = "v1";
/// Where a provider says which versions and kinds it serves.
pub const INFO_PATH: &str = "/info";

/// One thing that a manager can ask. Each is the method of the same name of an actuator.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the OpenAPI document describes each")]
pub enum Call {
    FindMachine,
    CreateMachine,
    FinishMachine,
    DeleteMachine,
    ValidateMachine,
    DescribeMachine,
    ListMachines,
    FindCluster,
    CreateCluster,
    FinishCluster,
    DeleteCluster,
    ValidateCluster,
}

impl Call {
    /// Every call.
    pub const ALL: [Self; 12] = [
        Self::FindMachine,
        Self::CreateMachine,
        Self::FinishMachine,
        Self::DeleteMachine,
        Self::ValidateMachine,
        Self::DescribeMachine,
        Self::ListMachines,
        Self::FindCluster,
        Self::CreateCluster,
        Self::FinishCluster,
        Self::DeleteCluster,
        Self::ValidateCluster,
    ];

    /// The path to post it to.
    pub fn path(self) -> String {
        let name = match self {
            Self::FindMachine => "machines/find",
            Self::CreateMachine => "machines/create",
            Self::FinishMachine => "machines/finish",
            Self::DeleteMachine => "machines/delete",
            Self::ValidateMachine => "machines/validate",
            Self::DescribeMachine => "machines/describe",
            Self::ListMachines => "machines/list",
            Self::FindCluster => "clusters/find",
            Self::CreateCluster => "clusters/create",
            Self::FinishCluster => "clusters/finish",
            Self::DeleteCluster => "clusters/delete",
            Self::ValidateCluster => "clusters/validate",
        };
        format!("/{VERSION}/{name}")
    }

    /// Whether a provider may answer it with 501.
    pub fn is_optional(self) -> bool {
        matches!(
            self,
            Self::ValidateMachine
                | Self::ValidateCluster
                | Self::DescribeMachine
                | Self::ListMachines
        )
    }
}
