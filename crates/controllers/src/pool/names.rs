//! The names that a pool gives to its members.

use kube::ResourceExt;

/// Kubernetes' own alphabet for generated names. It has no vowels, so that it spells no words.
pub(crate) const NAME_ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";

/// The pool's name, cut to `max_length` characters, and a dash.
pub(crate) fn member_prefix(pool: &impl ResourceExt, max_length: usize) -> String {
    let name: String = pool.name_any().chars().take(max_length).collect();
    format!("{}-", name.trim_end_matches(['.', '-']))
}
