//! The rules for a Cluster.

use super::{Rules, annotations, excuse_restored, provider};
use crate::{
    v1beta1::{Cluster, NetworkRanges},
    well_known::annotation,
};
use ipnet::IpNet;
use kube::ResourceExt;
use slipway_core::{Fault, Faults, Opaque, Path, admission::Validator, names};

impl Validator<Cluster> for Rules {
    fn validate(&self, cluster: &Cluster, faults: &mut Faults) {
        let network = &cluster.spec.cluster_network;
        let path = Path::new("spec.clusterNetwork");
        let pods = parse_ranges(&network.pods, &path.field("pods"), faults);
        let services = parse_ranges(&network.services, &path.field("services"), faults);
        faults.refuse_or_warn(overlaps(&pods, services));

        let domain = path.field("serviceDomain");
        match network.service_domain.as_str() {
            "" => faults.refuse(Fault::required(
                domain,
                "set the DNS domain of Services, such as cluster.local",
            )),
            name => faults.refuse_or_warn(names::check_subdomain(
                domain,
                name.strip_suffix('.').unwrap_or(name),
            )),
        }

        let namespace = cluster.metadata.namespace.as_deref();
        self.check_provider(
            provider::Of::Cluster,
            &cluster.spec.provider,
            namespace,
            &Path::new("spec"),
            faults,
        );
        if !cluster.annotations().contains_key(annotation::IDENTITY) {
            faults.refuse(annotations::check_own(cluster.annotations()));
        }
    }

    fn validate_change(&self, cluster: &Cluster, stored: Option<&Cluster>, faults: &mut Faults) {
        excuse_restored(cluster, stored, faults);
        let Some(stored) = stored else { return };
        faults.refuse(provider::check_kept(
            &cluster.spec.provider,
            &stored.spec.provider,
            &Path::new("spec"),
        ));
        if let Some(config) = provider::only_copy(stored, &stored.spec.provider)
            && cluster.spec.provider.config.as_ref().map(Opaque::kind) != Some(config.kind())
        {
            let detail = "is too large to copy to the claim, so it must keep its kind: deletion depends on it";
            faults.refuse(Fault::forbidden(Path::new("spec.provider.config"), detail));
        }
    }
}

fn parse_ranges(ranges: &NetworkRanges, path: &Path, faults: &mut Faults) -> Vec<(Path, IpNet)> {
    if ranges.cidr_blocks.is_empty() {
        faults.refuse(Fault::required(
            path.clone(),
            "list at least one range in cidrBlocks",
        ));
    }
    let mut parsed = Vec::new();
    for (index, block) in ranges.cidr_blocks.iter().enumerate() {
        let path = path.field("cidrBlocks").index(index);
        match block.parse::<IpNet>() {
            // Kubernetes refuses leading zeros, which some programs read as octal.
            Ok(range) if range.addr().is_ipv6() || range.to_string() == *block => {
                parsed.push((path, range))
            }
            _ => faults.refuse_or_warn(Fault::invalid(
                path,
                block,
                "must be a CIDR range, such as 10.96.0.0/12",
            )),
        }
    }
    parsed
}

fn overlaps(pods: &[(Path, IpNet)], services: Vec<(Path, IpNet)>) -> Vec<Fault> {
    // Sorted and disjoint, so that long lists cost a search each and not a scan.
    let mut pods: Vec<IpNet> = pods.iter().map(|(_, range)| range.trunc()).collect();
    pods.sort();
    pods.dedup_by(|inner, outer| outer.contains(&*inner));
    let overlap = |(path, range): (Path, IpNet)| {
        let next = pods.get(pods.partition_point(|pod| pod.broadcast() < range.network()))?;
        let fault = || {
            Fault::invalid(
                path,
                range.to_string(),
                format!("overlaps the Pod range {next}"),
            )
        };
        (next.network() <= range.broadcast()).then(fault)
    };
    services.into_iter().filter_map(overlap).collect()
}
