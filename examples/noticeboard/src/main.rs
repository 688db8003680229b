//! The noticeboard's command line.

fn main() -> std::process::ExitCode {
    slipway_framework::Program::new(
        "noticeboard",
        env!("CARGO_PKG_VERSION"),
        noticeboard::operator(),
    )
    .main()
}
