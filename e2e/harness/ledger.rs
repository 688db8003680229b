//! The simulated provider's ledger, which counts servers as a cloud's books would.

use super::*;
use std::path::PathBuf;
use tokio::sync::OnceCell;

impl Site {
    /// A second shared site, whose manager keeps a ledger.
    pub async fn shared_with_ledger() -> &'static Self {
        static SHARED: OnceCell<(Site, Manager)> = OnceCell::const_new();
        &SHARED.get_or_init(|| Self::with_ledger(&[ALONE])).await.0
    }

    /// A site of the test's own, with the garbage collector and a manager that keeps a ledger.
    pub async fn with_ledger(manager_args: &[&str]) -> (Self, Manager) {
        let site = Self::bare().await;
        site.install().await.ok();
        let manager = site.ledger_manager(manager_args).await;
        site.await_webhooks().await;
        site.control_plane.start_controller_manager().await.unwrap();
        (site, manager)
    }

    pub async fn ledger_manager(&self, args: &[&str]) -> Manager {
        self.manager(
            &[
                args,
                &[&format!("--simulated-ledger={}", self.ledger().display())],
            ]
            .concat(),
        )
        .await
    }

    pub fn ledger(&self) -> PathBuf {
        self.control_plane.dir().join("ledger")
    }
}

impl Space<'_> {
    /// Checks how many servers were ever built in this namespace, and how many were destroyed or begun to be.
    #[track_caller]
    pub fn assert_servers(&self, built: usize, destroyed: usize) {
        let ledger = std::fs::read_to_string(self.site.ledger()).unwrap_or_default();
        let lines = |word: &str| {
            let start = format!("{word} {}/", self.name);
            Vec::from_iter(ledger.lines().filter(|line| line.starts_with(&start)))
        };
        let stopped = std::collections::BTreeSet::from_iter(lines("stopping"));
        let counted = (
            lines("created").len(),
            stopped.len(),
            lines("destroyed").len(),
        );
        assert_eq!(
            counted,
            (built, destroyed, destroyed),
            "built, stopped and destroyed in {}:\n{ledger}",
            self.name
        );
    }
}
