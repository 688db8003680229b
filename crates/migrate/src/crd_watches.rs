//! Ends the watches that clients have open on the CRDs, once the old server answers again.

use crate::{
    api::{Api, concurrently},
    crd,
    crd_form::{CrdForm, set_form},
    error::Error,
    object::generation,
    state::State,
    wait,
};
use futures::io;
use slipway_apply::Resource;
use std::{pin::pin, time::Duration};
use tokio::time::{sleep, timeout};

const OTHER_API_SERVERS: Duration = Duration::from_secs(2);

/// Stops serving the source's versions of these kinds, and waits until that has ended their watches.
/// Each of `kinds` must be at a version that stays served.
pub(crate) async fn end(
    admin: &Api,
    state: &State,
    kinds: &[Resource],
    max_wait: Duration,
) -> Result<(), Error> {
    let ends = kinds.iter().map(async |kind| {
        // The API server ends all watches of a changed CRD at once, so one of ours tells when.
        let open = async || {
            let (_, resource_version) = admin.first(kind).await?;
            Ok(admin.watch(kind, &resource_version).await?)
        };
        let events = wait::until(max_wait, "a watch on the copies", open).await?;

        let url = crd::url(&kind.crd_name());
        let before = admin.get_or_null(&url).await?;
        admin
            .edit(&url, |crd| set_form(crd, CrdForm::Hidden, state))
            .await?;
        if generation(&admin.get_or_null(&url).await?) != generation(&before) {
            // It waits up to a minute for other requests first. An error ends the watch as well.
            let mut sink = io::sink();
            timeout(max_wait, io::copy(pin!(events), &mut sink))
                .await
                .ok();
        }
        Ok(())
    });
    concurrently(ends).await?;

    // Other API servers may take a little longer, and nothing shows when they are done.
    sleep(OTHER_API_SERVERS).await;
    Ok(())
}
