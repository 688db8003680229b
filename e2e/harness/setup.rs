//! The usual starting points of a test: a site with Slipway installed and running.

use super::{
    objects::{CLUSTER, MACHINE, object},
    site::{Manager, Site},
    space::{Reply, Space},
    wait::until,
};
use serde_json::json;
use tokio::sync::OnceCell;

/// Turns leader election off, for a manager under heavy load. A leader that is starved for 10 s
/// exits, and nothing here would start it again.
pub const ALONE: &str = "--leader-elect=false";

impl Site {
    /// The site that most tests share, with a manager that runs everything.
    pub async fn shared() -> &'static Self {
        static SHARED: OnceCell<(Site, Manager)> = OnceCell::const_new();
        let start = async || {
            let site = Self::start().await;
            let manager = site
                .install_and_run(&["--foreign-providers=ForeignMachine", ALONE])
                .await;
            site.control_plane.start_controller_manager().await.unwrap();
            (site, manager)
        };
        &SHARED.get_or_init(start).await.0
    }

    /// A site of the test's own, with a manager whose webhooks answer.
    pub async fn installed(manager_args: &[&str]) -> (Self, Manager) {
        let site = Self::bare().await;
        let manager = site.install_and_run(manager_args).await;
        (site, manager)
    }

    /// Like [`Site::installed`], and the garbage collector runs too.
    pub async fn running(manager_args: &[&str]) -> (Self, Manager) {
        let (site, manager) = Self::installed(manager_args).await;
        site.control_plane.start_controller_manager().await.unwrap();
        (site, manager)
    }

    pub async fn install_and_run(&self, manager_args: &[&str]) -> Manager {
        self.install().await.ok();
        let manager = self.manager(manager_args).await;
        self.await_webhooks().await;
        manager
    }

    /// Waits until the API server calls all three webhooks.
    pub async fn await_webhooks(&self) {
        let space = self.space_named("default");
        let valid = object(MACHINE.old(), "probe", json!({}));
        let invalid = object(CLUSTER, "probe", json!({}));
        let is_defaulted = |reply: &Reply| reply.body["metadata"]["finalizers"].is_array();
        until(
            "defaulting",
            async || space.dry_create(MACHINE.old(), &valid).await,
            is_defaulted,
        )
        .await;
        until(
            "validation",
            async || space.dry_create(CLUSTER, &invalid).await,
            |reply| reply.code == 422,
        )
        .await;
    }
}

/// A new namespace on the shared site.
pub async fn space() -> Space<'static> {
    Site::shared().await.space().await
}
