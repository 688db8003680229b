//! The gauges of control planes, read from their status.

use crate::{fleet::Fleet, metadata::namespace_of};
use kube::ResourceExt;
use slipway_operator::Context;

pub(crate) fn export(context: &Context) {
    let control_planes = Fleet::new(context).control_planes;
    let for_members = control_planes.clone();

    let name = "control_plane_certificate_expiry_timestamp_seconds";
    let help = "When the first of a control plane's certificates of each sort expires";
    context.gauge(
        name,
        help,
        ["namespace", "cluster", "certificate"],
        move || {
            let mut series = Vec::new();
            for control_plane in control_planes.all() {
                let Some(status) = &control_plane.status else {
                    continue;
                };
                let of_members = status.members.iter();
                let of_members =
                    of_members.filter_map(|member| member.certificates_expire.as_ref());
                for (sort, expiry) in [
                    ("members", of_members.min()),
                    ("kubeconfig", status.kubeconfig_expires.as_ref()),
                    ("authorities", status.authorities_expire.as_ref()),
                ] {
                    let namespace = namespace_of(&*control_plane).to_owned();
                    let labels = [namespace, control_plane.name_any(), sort.to_owned()];
                    series.extend(expiry.map(|expiry| (labels, expiry.0.as_second())));
                }
            }
            series
        },
    );

    let name = "control_plane_missing_members";
    let help = "How many fewer healthy members a control plane has than it should";
    context.gauge(name, help, ["namespace", "cluster"], move || {
        let mut series = Vec::new();
        for control_plane in for_members.all() {
            let members = control_plane
                .status
                .iter()
                .flat_map(|status| &status.members);
            let healthy = members.map(|member| i64::from(member.healthy)).sum::<i64>();
            let missing = i64::from(control_plane.spec.replicas()) - healthy;
            let labels = [
                namespace_of(&*control_plane).to_owned(),
                control_plane.name_any(),
            ];
            series.push((labels, missing.max(0)));
        }
        series
    });
}
