//! End-to-end tests of the built slipway binary.
