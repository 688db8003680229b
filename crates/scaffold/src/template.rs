//! Fills in the files under `templates/`.

/// Replaces each `{{key}}` by its value. A value is never searched for keys itself.
pub(crate) fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut parts = template.split("{{");
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let found = part.split_once("}}").and_then(|(key, rest)| {
            let (_, value) = values.iter().find(|(known, _)| *known == key)?;
            Some([*value, rest])
        });
        filled.extend(found.unwrap_or(["{{", part]));
    }
    filled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_and_unknown_keys_stay_as_they_are() {
        let filled = fill("{{a}} {{b}} {{c}} {{", &[("a", "{{b}}"), ("b", "2")]);
        assert_eq!(filled, "{{b}} 2 {{c}} {{");
    }
}
