//! The forms that a string may be required to have.

use regex::Regex;
use std::sync::{Arc, OnceLock};

const LABEL: &str = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?";
/// Kubernetes limits the length of a whole DNS name, and not that of its parts.
const SUBDOMAIN: &str = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*";
const SHORT_NAME: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const IDENTIFIER: &str = "[A-Za-z_][A-Za-z0-9_]*";
const IP_ADDRESS: &str = r"([0-9]+(\.[0-9]+){3}|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*)";
const DECIMAL: &str = r"([0-9]+(\.[0-9]*)?|\.[0-9]+)";

/// A form of string that many APIs share.
///
/// Only those that say so limit the length, so give the others a
/// [`max_length`](crate::FieldRules::max_length) too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Up to 63 lowercase letters, digits and `-`, as in a namespace's name.
    DnsLabel,
    /// A DNS label that starts with a letter, as in a Service's name.
    LetterDnsLabel,
    /// A lowercase DNS name, such as `gpu.example.com`.
    DnsName,
    /// A DNS name in any case.
    AnyCaseDnsName,
    /// A lowercase DNS name that may start with `*.`.
    WildcardDnsName,
    /// DNS names joined by `/`.
    DnsPath,
    /// The key of a label: an optional DNS name and `/`, and a name of up to 63 characters.
    LabelKey,
    /// The key of a label that has its prefix, such as `example.com/gpu`.
    PrefixedLabelKey,
    /// The value of a label, of up to 63 characters.
    LabelValue,
    /// The key of a ConfigMap or a Secret.
    DataKey,
    /// An identifier of the C language.
    Identifier,
    /// An identifier with an optional DNS name and `/` before it.
    QualifiedIdentifier,
    /// An identifier with a DNS name and `/` before it.
    PrefixedIdentifier,
    /// The name of a port: a DNS label with a letter in it, and no two `-` in a row.
    PortName,
    /// What looks like an IPv4 or an IPv6 address.
    IpAddress,
    /// What looks like a range of addresses, such as `10.0.0.0/8`.
    Cidr,
    /// Anything that starts with `/`.
    AbsolutePath,
    /// Anything that starts with a scheme and `://`.
    Url,
    /// Bytes in padded base64, which may have line breaks.
    Base64,
    /// A UUID with its dashes.
    Uuid,
    /// A semantic version, such as `1.2.3-rc.1`.
    SemanticVersion,
    /// A duration as Go writes it, such as `1h30m`.
    Duration,
    /// A resource quantity, such as `500m` or `2Gi`.
    Quantity,
    /// What may be a condition in CEL. Only a compiler could tell, so this refuses just a bare word,
    /// and words that no operator joins.
    CelCondition,
}

impl Format {
    /// Every format.
    pub const ALL: &[Self] = &[
        Self::DnsLabel,
        Self::LetterDnsLabel,
        Self::DnsName,
        Self::AnyCaseDnsName,
        Self::WildcardDnsName,
        Self::DnsPath,
        Self::LabelKey,
        Self::PrefixedLabelKey,
        Self::LabelValue,
        Self::DataKey,
        Self::Identifier,
        Self::QualifiedIdentifier,
        Self::PrefixedIdentifier,
        Self::PortName,
        Self::IpAddress,
        Self::Cidr,
        Self::AbsolutePath,
        Self::Url,
        Self::Base64,
        Self::Uuid,
        Self::SemanticVersion,
        Self::Duration,
        Self::Quantity,
        Self::CelCondition,
    ];

    /// The regular expression that decides it.
    pub fn pattern(self) -> Pattern {
        let any_case = SUBDOMAIN.replace("a-z", "A-Za-z");
        let body = match self {
            Self::DnsLabel => LABEL.to_owned(),
            Self::LetterDnsLabel => LABEL.replacen("[a-z0-9]", "[a-z]", 1),
            Self::DnsName => SUBDOMAIN.to_owned(),
            Self::AnyCaseDnsName => any_case,
            Self::WildcardDnsName => format!(r"(\*\.)?{SUBDOMAIN}"),
            Self::DnsPath => format!("{SUBDOMAIN}(/{SUBDOMAIN})*"),
            Self::LabelKey => format!("({SUBDOMAIN}/)?{SHORT_NAME}"),
            Self::PrefixedLabelKey => format!("{SUBDOMAIN}/{SHORT_NAME}"),
            Self::LabelValue => SHORT_NAME.to_owned(),
            Self::DataKey => "[-._a-zA-Z0-9]+".to_owned(),
            Self::Identifier => IDENTIFIER.to_owned(),
            Self::QualifiedIdentifier => format!("({any_case}/)?{IDENTIFIER}"),
            Self::PrefixedIdentifier => format!("{any_case}/{IDENTIFIER}"),
            Self::PortName => "([0-9]+-)*[0-9]*[a-z][a-z0-9]*(-[a-z0-9]+)*".to_owned(),
            Self::IpAddress => IP_ADDRESS.to_owned(),
            Self::Cidr => format!("{IP_ADDRESS}/[0-9]+"),
            Self::AbsolutePath => return Pattern::new("^/"),
            Self::Url => return Pattern::new("^[A-Za-z][-+.A-Za-z0-9]*://"),
            Self::CelCondition => {
                let constant = r"\s*(true|false)\s*";
                let operation = r"[\s!.-]*\w+(\s*([-+*/%<>=!&|?:.]+|\sin\s)[\s!.-]*\w+)+\s*";
                // A negation, a string, a bracket or a comment is taken as it comes.
                return Pattern::new(format!(r#"^({constant}|{operation})$|^\s*!|["'(\[{{]|//"#));
            }
            Self::Base64 => {
                let digit = r"([A-Za-z0-9+/][\r\n]*)";
                let pad = r"(=[\r\n]*)";
                format!(r"[\r\n]*({digit}{{4}})*({digit}{{2}}{pad}{{2}}|{digit}{{3}}{pad})?")
            }
            Self::Uuid => "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}".to_owned(),
            Self::SemanticVersion => {
                r"[0-9]+\.[0-9]+\.[0-9]+(-[-0-9A-Za-z.]+)?(\+[-0-9A-Za-z.]+)?".to_owned()
            }
            Self::Duration => format!("[-+]?(0|({DECIMAL}(ns|us|µs|μs|ms|s|m|h))+)"),
            // Kubernetes trims a quantity, and takes a suffix with no digits for zero.
            Self::Quantity => {
                r" *[-+]?[0-9]*(\.[0-9]*)?([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)? *".to_owned()
            }
        };
        Pattern::new(format!("^{body}$"))
    }

    /// What a value must be, in words for the client.
    pub fn description(self) -> &'static str {
        match self {
            Self::DnsLabel => "a DNS label: up to 63 lowercase letters, digits and inner '-'",
            Self::LetterDnsLabel => "a DNS label that starts with a letter",
            Self::DnsName => "a lowercase DNS name, such as example.com",
            Self::AnyCaseDnsName => "a DNS name, such as example.com",
            Self::WildcardDnsName => "a lowercase DNS name, such as example.com or *.example.com",
            Self::DnsPath => "lowercase DNS names joined by '/'",
            Self::LabelKey => "a label key, such as name or example.com/name",
            Self::PrefixedLabelKey => "a label key with a prefix, such as example.com/name",
            Self::LabelValue => "a label value: up to 63 letters, digits and inner '-', '_' or '.'",
            Self::DataKey => "letters, digits, '-', '_' or '.'",
            Self::Identifier => "an identifier, such as my_name",
            Self::QualifiedIdentifier => "an identifier, such as my_name or example.com/my_name",
            Self::PrefixedIdentifier => "an identifier with a domain, such as example.com/my_name",
            Self::PortName => "a port name: lowercase letters, digits and single inner '-'",
            Self::IpAddress => "an IP address",
            Self::Cidr => "a CIDR, such as 10.0.0.0/8",
            Self::AbsolutePath => "a path that starts with '/'",
            Self::Url => "a URL, such as https://example.com",
            Self::Base64 => "base64",
            Self::CelCondition => "a condition in CEL",
            Self::Uuid => "a UUID",
            Self::SemanticVersion => "a semantic version, such as 1.2.3",
            Self::Duration => "a duration, such as 1h30m",
            Self::Quantity => "a quantity, such as 500m or 2Gi",
        }
    }
}

/// A regular expression, which is compiled when it is first needed. As in a CRD, it matches anywhere
/// in a string unless it has `^` and `$`.
#[derive(Clone, Debug)]
pub struct Pattern {
    source: String,
    compiled: Arc<OnceLock<Result<Regex, regex::Error>>>,
}

impl Pattern {
    /// A pattern from its text.
    pub fn new(source: impl Into<String>) -> Self {
        Self {
            source: source.into(),
            compiled: Arc::default(),
        }
    }

    /// Its text.
    pub fn as_str(&self) -> &str {
        &self.source
    }

    /// Whether `text` matches. Nothing matches a pattern that has an [`error`](Self::error).
    pub fn is_match(&self, text: &str) -> bool {
        self.compiled().is_ok_and(|regex| regex.is_match(text))
    }

    /// Why it is no regular expression, if it is none.
    pub fn error(&self) -> Option<String> {
        self.compiled().err().map(ToString::to_string)
    }

    fn compiled(&self) -> Result<&Regex, &regex::Error> {
        let compile = || Regex::new(&self.source);
        self.compiled.get_or_init(compile).as_ref()
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_takes_its_own_strings_and_refuses_near_misses() {
        let table = [
            (Format::DnsLabel, "0-a", "a.b"),
            (Format::LetterDnsLabel, "a-0", "0-a"),
            (Format::DnsName, "a.b-c", "A.b"),
            (Format::AnyCaseDnsName, "A.b", "a..b"),
            (Format::WildcardDnsName, "*.a.b", "a.*.b"),
            (Format::DnsPath, "a.b/c/d", "a//b"),
            (Format::LabelKey, "a.b/C_d", "a/b/c"),
            (Format::PrefixedLabelKey, "a.b/C_d", "C_d"),
            (Format::LabelValue, "A_b.c", "a/b"),
            (Format::DataKey, ".a-", "a/b"),
            (Format::Identifier, "_a1", "1a"),
            (Format::QualifiedIdentifier, "_a1", "a.b/c-d"),
            (Format::PrefixedIdentifier, "a.b/_c", "_c"),
            (Format::PortName, "8-http", "80"),
            (Format::IpAddress, "::ffff:1.2.3.4", "1.2.3"),
            (Format::Cidr, "10.0.0.0/8", "10.0.0.0"),
            (Format::AbsolutePath, "/a b", "a/b"),
            (Format::Url, "git+ssh://a", "a/b://c"),
            (Format::Base64, "YWJj\nZA==\n", "YQ"),
            (Format::Uuid, "123e4567-e89b-12d3-a456-426614174000", "123"),
            (Format::SemanticVersion, "1.2.3-rc.1+b", "v1.2.3"),
            (Format::Duration, "-1.5h30m", "1d"),
            (Format::Quantity, "1.5Gi", "1GB"),
            (Format::CelCondition, "a.b in c && -1 < 2.5e-3", "not so"),
        ];
        assert_eq!(table.map(|(format, ..)| format), Format::ALL);
        for (format, good, bad) in table {
            let pattern = format.pattern();
            assert!(pattern.is_match(good), "{format:?} refuses {good}");
            assert!(!pattern.is_match(bad), "{format:?} takes {bad}");
            assert!(!pattern.is_match(&format!("?\n{good}")), "{format:?}");
        }
    }
}
