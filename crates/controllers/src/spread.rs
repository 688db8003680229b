//! Which zone each new Machine goes in. [`crate::delete_priority`] keeps the zones level as a set
//! shrinks.

/// The zones for `count` new Machines, each the one that has the fewest by then. `occupied` has
/// the zone of each Machine that the set has. It is empty if there are no zones.
///
/// A tie goes by the pool's name. So many small pools do not all start in one zone, and a rollout
/// keeps a small pool in the zones where its volumes are.
pub(crate) fn zones_for(
    count: usize,
    zones: &[String],
    occupied: &[&str],
    pool: &str,
) -> Vec<String> {
    let mut sizes: Vec<(usize, &String)> = zones
        .iter()
        .map(|zone| (occupied.iter().filter(|taken| *taken == zone).count(), zone))
        .collect();
    let offset: usize = pool.bytes().map(usize::from).sum();
    sizes.rotate_left(offset.checked_rem(zones.len()).unwrap_or(0));

    let mut chosen = Vec::new();
    while chosen.len() < count
        && let Some((size, zone)) = sizes.iter_mut().min_by_key(|(size, _)| *size)
    {
        *size += 1;
        chosen.push((*zone).clone());
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        delete_priority::ActiveMachines,
        fixtures::{now, object, pool},
    };
    use serde_json::json;
    use slipway_api::v1beta1::{Machine, MachineSet};
    use std::sync::Arc;

    fn names(letters: &str) -> Vec<String> {
        letters.chars().map(String::from).collect()
    }

    #[test]
    fn each_new_machine_goes_where_there_are_fewest() {
        for (count, zones, occupied, pool, expected) in [
            (4, "abc", "", "", "abca"),
            (2, "abc", "", "1", "bc"),
            (3, "abc", "aac", "", "bbc"),
            (2, "ab", "xxa", "", "ba"),
            (2, "", "a", "1", ""),
        ] {
            let occupied = names(occupied);
            let occupied: Vec<&str> = occupied.iter().map(String::as_str).collect();
            assert_eq!(
                zones_for(count, &names(zones), &occupied, pool),
                names(expected)
            );
        }
    }

    #[test]
    fn zones_stay_level_however_a_set_grows_and_shrinks() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let zones = names(&"abcde"[..random.usize(1..=5)]);
            let mut set: MachineSet = object("set", pool(0, "1.34.3"));
            set.spec.delete_policy = random
                .choice(["Random", "Oldest", "Newest"])
                .map(str::to_owned);

            let mut machines: Vec<Arc<Machine>> = Vec::new();
            for _ in 0..8 {
                let replicas = random.usize(0..12);
                let occupied: Vec<&str> = machines
                    .iter()
                    .filter_map(|machine| machine.spec.failure_domain())
                    .collect();
                for zone in zones_for(
                    replicas.saturating_sub(machines.len()),
                    &zones,
                    &occupied,
                    "set",
                ) {
                    let name = random.u64(..).to_string();
                    machines.push(Arc::new(object(
                        &name,
                        json!({"spec": {"failureDomain": zone}}),
                    )));
                }
                let active = ActiveMachines::new(&set, &machines, now());
                machines = active
                    .remaining(replicas as i32)
                    .iter()
                    .map(|kept| kept.machine.clone())
                    .collect();

                let is_in =
                    |zone: &str, machine: &Machine| machine.spec.failure_domain() == Some(zone);
                let mut sizes: Vec<usize> = zones
                    .iter()
                    .map(|zone| {
                        machines
                            .iter()
                            .filter(|machine| is_in(zone, machine))
                            .count()
                    })
                    .collect();
                sizes.sort();
                assert_eq!(machines.len(), replicas, "seed {seed}");
                assert!(
                    sizes[sizes.len() - 1] - sizes[0] <= 1,
                    "seed {seed}: {sizes:?}"
                );
            }
        }
    }
}
