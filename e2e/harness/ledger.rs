//! The simulated provider's ledger, which counts servers as a cloud's books would.

use super::{
    setup::ALONE,
    site::{Manager, Site},
    space::Space,
};
use std::{collections::BTreeSet, path::PathBuf};
use tokio::sync::OnceCell;

impl Site {
    /// A second shared site, whose manager keeps a ledger.
    pub async fn shared_with_ledger() -> &'static Self {
        static SHARED: OnceCell<(Site, Manager)> = OnceCell::const_new();
        let start = async || Self::start().await.run_with_ledger(&[ALONE]).await;
        &SHARED.get_or_init(start).await.0
    }

    /// A site of the test's own, with the garbage collector and a manager that keeps a ledger.
    pub async fn with_ledger(manager_args: &[&str]) -> (Self, Manager) {
        Self::bare().await.run_with_ledger(manager_args).await
    }

    async fn run_with_ledger(self, manager_args: &[&str]) -> (Self, Manager) {
        let flag = self.ledger_flag();
        let manager = self
            .install_and_run(&[manager_args, &[&flag]].concat())
            .await;
        self.control_plane.start_controller_manager().await.unwrap();
        (self, manager)
    }

    pub async fn ledger_manager(&self, args: &[&str]) -> Manager {
        self.manager(&[args, &[&self.ledger_flag()]].concat()).await
    }

    fn ledger_flag(&self) -> String {
        format!("--simulated-ledger={}", self.ledger().display())
    }

    pub fn ledger(&self) -> PathBuf {
        self.control_plane.dir().join("ledger")
    }
}

impl Space<'_> {
    /// Checks how many servers were ever built in this namespace, and how many were destroyed.
    /// A server that has begun to stop counts as destroyed.
    #[track_caller]
    pub fn assert_servers(&self, built: usize, destroyed: usize) {
        let ledger = std::fs::read_to_string(self.site.ledger()).unwrap_or_default();
        let lines = |word: &str| {
            let start = format!("{word} {}/", self.name);
            ledger
                .lines()
                .filter(|line| line.starts_with(&start))
                .collect::<Vec<_>>()
        };
        let stopped: BTreeSet<_> = lines("stopping").into_iter().collect();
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
