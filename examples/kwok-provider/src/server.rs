//! The same provider, served beside the stock manager.
//!
//! `provider.yaml` registers it.

fn main() -> std::process::ExitCode {
    slipway_provider_server::main(kwok_provider::providers())
}
