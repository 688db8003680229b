//! The flag that `install` and `migrate` share, to choose whose controllers run.

use clap::ArgAction;

#[derive(clap::Args)]
pub(super) struct StandAsideFlag {
    /// Leave the objects to the controllers of the older CRDs, or with false, take them over. A
    /// migration stands aside unless it can serve every object, and an install keeps that choice.
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(
        default_missing_value = "true",
        value_name = "BOOL",
        hide_possible_values = true
    )]
    pub(super) stand_aside: Option<bool>,
}
