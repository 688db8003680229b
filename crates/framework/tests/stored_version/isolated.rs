//! One cluster's history, a step at a time. Each step starts where the one before it ended.

use crate::{
    cluster::in_etcd,
    dependents, orphan, policy,
    releases::{only_v1, only_v2},
    retiring, storing,
};
use slipway_framework::LocalCluster;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_version_is_added_then_stored_and_the_old_one_retired() {
    let mut cluster = LocalCluster::start(only_v1()).await.unwrap();
    storing::create_objects(&cluster).await;

    storing::nothing_is_trimmed_while_the_manager_cannot_convert(&cluster).await;
    storing::going_back_to_the_old_stored_version_trims_too(&mut cluster).await;
    storing::the_stored_version_cannot_be_retired(&cluster).await;

    let before = in_etcd(&cluster).await;
    storing::without_waiting_nothing_is_rewritten(&cluster).await;
    storing::a_migration_is_left_to_migrate(&cluster).await;
    policy::freeze(&cluster).await;
    storing::a_killed_rewrite_trims_only_what_it_finished(&cluster).await;
    storing::a_refused_object_is_named_and_keeps_its_version_listed(&cluster).await;
    policy::thaw(&cluster).await;
    storing::an_upgrade_finishes_the_rewrite(&mut cluster, &before).await;

    retiring::a_downgrade_is_refused(&cluster).await;
    retiring::a_dry_run_retires_nothing(&cluster).await;
    orphan::it_is_not_taken_for_deleted(&cluster).await;
    dependents::create(&cluster).await;
    retiring::retiring_loses_no_write_of_an_old_client(&cluster).await;
    dependents::their_references_name_the_stored_version(&cluster).await;
    cluster.upgrade(only_v2()).await.unwrap();
    retiring::field_managers_keep_their_fields(&cluster).await;
    retiring::entries_at_a_removed_version_are_repaired(&cluster).await;
}
