//! The threads that run the controllers.

use std::{io, num::NonZero, thread::available_parallelism};
use tokio::runtime::{Builder, Handle, Runtime};

/// With two threads, one blocking call does not stop every controller.
const MIN_THREADS: usize = 2;
/// Controllers mostly wait for the network, and each further thread costs memory.
const MAX_THREADS: usize = 4;

/// A tokio runtime for the controllers, their caches and whatever they spawn.
///
/// The webhooks, the probes and leader election stay on the caller's runtime. So they keep
/// answering even if reconciles block every thread of this one.
pub(super) struct ControllerRuntime {
    handle: Handle,
    /// It is taken only when this is dropped.
    runtime: Option<Runtime>,
}

impl ControllerRuntime {
    pub(super) fn start() -> io::Result<Self> {
        let cores = available_parallelism().map_or(1, NonZero::get);
        let runtime = Builder::new_multi_thread()
            .worker_threads(cores.clamp(MIN_THREADS, MAX_THREADS))
            .thread_name("controllers")
            .enable_all()
            .build()?;
        Ok(Self {
            handle: runtime.handle().clone(),
            runtime: Some(runtime),
        })
    }

    pub(super) fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Calls `function` on this thread. The tasks that it spawns go to this runtime.
    pub(super) fn enter<T>(&self, function: impl FnOnce() -> T) -> T {
        let _guard = self.handle.enter();
        function()
    }
}

impl Drop for ControllerRuntime {
    fn drop(&mut self) {
        // Dropping a runtime waits for its threads. That is not allowed in async code, and a
        // blocked reconcile might never end.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
