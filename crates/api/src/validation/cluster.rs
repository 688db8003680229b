//! The rules for a Cluster.

use super::{
    annotations,
    common::{Rules, be_lenient_if_restored},
    provider::{self, ConfigFor},
};
use crate::{
    v1beta1::{Cluster, ClusterNetwork, NetworkRanges},
    well_known::annotation,
};
use ipnet::IpNet;
use kube::ResourceExt;
use slipway_core::{Fault, Faults, Opaque, Path, admission::Validator, names};

impl Validator<Cluster> for Rules {
    fn validate(&self, cluster: &Cluster, faults: &mut Faults) {
        check_network(&cluster.spec.cluster_network, faults);
        provider::check(
            &self.policy,
            ConfigFor::Cluster,
            &cluster.spec.provider,
            cluster.metadata.namespace.as_deref(),
            &Path::new("spec"),
            faults,
        );

        // Once the controller has written its annotations, they use the room that was kept free.
        if !cluster.annotations().contains_key(annotation::IDENTITY) {
            faults.refuse(annotations::check_own(cluster.annotations()));
        }
    }

    fn validate_change(&self, cluster: &Cluster, stored: Option<&Cluster>, faults: &mut Faults) {
        be_lenient_if_restored(cluster, stored, faults);
        let Some(stored) = stored else { return };

        let new = &cluster.spec.provider;
        let old = &stored.spec.provider;
        faults.refuse(provider::check_not_emptied(new, old, &Path::new("spec")));

        if let Some(config) = provider::config_missing_from_claim(stored, old)
            && new.config.as_ref().map(Opaque::kind) != Some(config.kind())
        {
            let detail = "is too large to copy to the claim, so it must keep its kind: \
                          deletion depends on it";
            faults.refuse(Fault::forbidden(Path::new("spec.provider.config"), detail));
        }
    }
}

fn check_network(network: &ClusterNetwork, faults: &mut Faults) {
    let path = Path::new("spec.clusterNetwork");
    let pods = parse_ranges(&network.pods, &path.field("pods"), faults);
    let services = parse_ranges(&network.services, &path.field("services"), faults);
    faults.refuse_or_warn(check_overlaps(&pods, services));

    let path = path.field("serviceDomain");
    let domain = &network.service_domain;
    if domain.is_empty() {
        let detail = "set the DNS domain of Services, such as cluster.local";
        faults.refuse(Fault::required(path, detail));
    } else {
        let domain = domain.strip_suffix('.').unwrap_or(domain);
        faults.refuse_or_warn(names::check_subdomain(path, domain));
    }
}

/// Returns the valid ranges with their paths, and reports the others.
fn parse_ranges(ranges: &NetworkRanges, path: &Path, faults: &mut Faults) -> Vec<(Path, IpNet)> {
    if ranges.cidr_blocks.is_empty() {
        let detail = "list at least one range in cidrBlocks";
        faults.refuse(Fault::required(path.clone(), detail));
    }

    let mut parsed = Vec::new();
    for (index, block) in ranges.cidr_blocks.iter().enumerate() {
        let path = path.field("cidrBlocks").index(index);
        if let Some(range) = parse_cidr(block) {
            parsed.push((path, range));
        } else {
            let detail = "must be a CIDR range, such as 10.96.0.0/12";
            faults.refuse_or_warn(Fault::invalid(path, block, detail));
        }
    }
    parsed
}

/// Like Kubernetes, this refuses leading zeros in IPv4, which some programs read as octal.
fn parse_cidr(text: &str) -> Option<IpNet> {
    let range: IpNet = text.parse().ok()?;
    (range.addr().is_ipv6() || range.to_string() == text).then_some(range)
}

/// Reports each Service range that overlaps a Pod range.
fn check_overlaps(pods: &[(Path, IpNet)], services: Vec<(Path, IpNet)>) -> Vec<Fault> {
    // Make the Pod ranges sorted and disjoint, so that each Service range costs one binary search
    // however long the lists are.
    let mut pods: Vec<IpNet> = pods.iter().map(|(_, range)| range.trunc()).collect();
    pods.sort();
    pods.dedup_by(|inner, outer| outer.contains(&*inner));

    let mut faults = Vec::new();
    for (path, service) in services {
        let index = pods.partition_point(|pod| pod.broadcast() < service.network());
        if let Some(pod) = pods.get(index)
            && pod.network() <= service.broadcast()
        {
            let detail = format!("overlaps the Pod range {pod}");
            faults.push(Fault::invalid(path, service.to_string(), detail));
        }
    }
    faults
}
