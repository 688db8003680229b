//! Actuator traits for machine providers, and a simulated provider.
