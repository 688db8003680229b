//! Field errors, conditions, admission and lossless conversion for custom resources.
