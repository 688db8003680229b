//! The noticeboard's binary. Try `cargo run -p noticeboard -- dev`.

use slipway_framework::Program;
use std::process::ExitCode;

fn main() -> ExitCode {
    // `Program` supplies the whole command line: `manager`, `install`, `manifests` and the rest.
    let operator = noticeboard::operator();
    Program::new("noticeboard", env!("CARGO_PKG_VERSION"), operator).main()
}
