//! Porting an API with its behaviour: learning its rules, generating its operator, and parity.

mod new;
mod new_awkward;
mod parity;
mod parity_widgets;
mod probe;
mod safety;
mod safety_proxy;
mod tutorial;
