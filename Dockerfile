# The builder needs Rust 1.95 or later and a C compiler. The binary is static, so the runtime image needs nothing.
ARG BUILDER_IMAGE=rust:1.95
ARG RUNTIME_IMAGE=scratch

FROM ${BUILDER_IMAGE} AS builder
ARG PROFILE=release
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY crates crates
COPY e2e e2e
COPY examples examples
# The caches keep downloaded and compiled dependencies between builds. Naming the target keeps macros dynamic.
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    target="$(rustc --print host-tuple)" \
 && RUSTFLAGS="-C target-feature=+crt-static" cargo build --locked --package slipway --profile "$PROFILE" --target "$target" \
 && cp "target/$target/$(echo "$PROFILE" | sed 's/^dev$/debug/')/slipway" /slipway

FROM ${RUNTIME_IMAGE}
# For workload clusters whose kubeconfig names no CA.
COPY --from=builder /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=builder /slipway /slipway
USER 65532:65532
ENTRYPOINT ["/slipway"]
