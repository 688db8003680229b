//! Annotations that switch something on.

use kube::ResourceExt;

/// What people write when they mean "off".
const OFF: [&str; 4] = ["false", "no", "off", "0"];

/// Whether the object has this annotation, with any value but `false`, `no`, `off` or `0`.
///
/// An empty value counts as on. Case and surrounding space do not matter.
pub fn has_marker(object: &impl ResourceExt, annotation: &str) -> bool {
    let Some(value) = object.annotations().get(annotation) else {
        return false;
    };
    !OFF.iter().any(|off| value.trim().eq_ignore_ascii_case(off))
}

#[cfg(test)]
mod tests {
    use super::*;
    use k8s_openapi::api::core::v1::Node;

    #[test]
    fn a_marker_is_on_unless_it_is_absent_or_says_no() {
        let mut node = Node::default();
        assert!(!has_marker(&node, "a"));
        for (value, is_on) in [
            ("", true),
            ("true", true),
            ("since May", true),
            ("false", false),
            ("False\n", false),
            ("no", false),
            ("0", false),
        ] {
            node.annotations_mut()
                .insert("a".to_owned(), value.to_owned());
            assert_eq!(has_marker(&node, "a"), is_on, "{value:?}");
        }
    }
}
