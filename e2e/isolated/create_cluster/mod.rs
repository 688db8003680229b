//! `slipway create cluster`, `slipway kubeconfig` and `slipway delete cluster`.

mod admin;
mod elsewhere;
mod input;
mod interruptions;
mod life;
mod providers;
