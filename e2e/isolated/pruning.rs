//! Slipway's CRDs are deleted, as by a bad GitOps prune. No Node may be deleted or even changed.

use crate::{
    harness::*,
    machines::{assert_untouched, await_reconcile, start},
};

#[derive(Clone, Copy, PartialEq)]
enum Prune {
    /// The CRD stays deleted until the manager has seen the consequences.
    Lasting,
    /// The CRD is installed again as soon as it is gone.
    Brief,
    /// Like `Brief`, but the manager is down when the CRD is deleted.
    Unseen,
}

struct Trial {
    site: Site,
    manager: Option<Manager>,
    prune: Prune,
}

impl Trial {
    async fn delete_crd(&mut self, kind: Kind) {
        let space = self.site.space_named("default");
        let crd = format!("{}.cluster.k8s.io", kind.plural());
        if let Some(manager) = self.manager.take_if(|_| self.prune == Prune::Unseen) {
            manager.stop("KILL").await;
        }
        space.delete(CRD, &crd).await.ok();
        // The objects have finalizers, so their CRD cannot go without the manager.
        if self.manager.is_none() {
            self.manager = Some(self.site.manager(&[]).await);
        }
        space.await_gone(CRD, &crd).await;
        if self.prune != Prune::Lasting {
            self.restore().await;
        }
    }

    async fn restore(&mut self) {
        self.site.install().await.ok();
        if self.manager.is_none() {
            self.manager = Some(self.site.manager(&[]).await);
        }
        self.site.await_webhooks().await;
    }

    /// Deletes the CRD of a Machine's owner, and returns the namespace and name of that Machine.
    async fn strand_machine(&mut self, kind: Kind) -> (String, String) {
        let space = self.site.space().await;
        if kind == CLUSTER {
            let uid = space.create(CLUSTER, &cluster("a")).await.ok()["metadata"]["uid"].take();
            let owner =
                json!({"apiVersion": kind.api_version, "kind": kind.name, "name": "a", "uid": uid});
            start(
                &space,
                "owned",
                json!({"metadata": {"ownerReferences": [owner]}}),
            )
            .await;
        } else {
            space
                .create(kind, &pool(kind, "a", 1, simulated(json!({}))))
                .await
                .ok();
            space.await_ready(kind, "a").await;
        }
        let machine = space.list(MACHINE).await.remove(0);
        let node = space.nodes().await.remove(0);
        let namespace = space.name;
        let machine = name(&machine).to_owned();
        self.delete_crd(kind).await;
        // A pool orphans its Machines when its CRD goes. A Cluster does not, so the garbage
        // collector asks for this Machine's deletion, which the controller must block.
        let expected_reason = if kind == CLUSTER {
            json!("OwnerGone")
        } else {
            Value::Null
        };
        if kind == CLUSTER {
            self.site
                .space_named(&namespace)
                .await_reason(MACHINE, &machine, "Deleting", "OwnerGone")
                .await;
        }
        if self.prune == Prune::Lasting {
            self.restore().await;
        }
        let space = self.site.space_named(&namespace);
        assert_eq!(
            condition(&await_reconcile(&space, &machine).await, "Deleting")["reason"],
            expected_reason
        );
        assert_untouched(&space, &node).await;
        (namespace, machine)
    }
}

async fn prune_each_crd(prune: Prune) {
    let (site, manager) = Site::running(&[]).await;
    let mut trial = Trial {
        site,
        manager: Some(manager),
        prune,
    };
    trial.strand_machine(DEPLOYMENT).await;
    trial.strand_machine(SET).await;
    let (namespace, confirmed) = trial.strand_machine(CLUSTER).await;

    let space = trial.site.space_named(&namespace);
    space
        .patch(
            MACHINE,
            &confirmed,
            annotated("cluster.k8s.io/confirm-deletion", ""),
        )
        .await
        .ok();
    space.await_gone(MACHINE, &confirmed).await;
    assert!(space.nodes().await.is_empty());

    // Deleting the Machine CRD deletes this Machine, and the two that their pools left behind.
    start(&space, "running", json!({})).await;
    let nodes = space.list(NODE).await;
    assert_eq!(nodes.len(), 3);
    trial.delete_crd(MACHINE).await;
    assert_eq!(trial.site.space_named(&namespace).list(NODE).await, nodes);
}

#[tokio::test]
async fn a_deleted_crd_costs_no_server() {
    prune_each_crd(Prune::Lasting).await;
}

#[tokio::test]
async fn a_crd_that_is_put_back_at_once_costs_no_server() {
    prune_each_crd(Prune::Brief).await;
}

#[tokio::test]
async fn a_crd_that_is_deleted_while_the_manager_is_down_costs_no_server() {
    prune_each_crd(Prune::Unseen).await;
}
