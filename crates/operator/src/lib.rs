//! Runs controllers and TLS webhooks for custom resources, and generates their manifests.
