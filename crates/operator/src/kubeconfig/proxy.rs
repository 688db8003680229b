//! Chooses the proxy for a server, by the rules of Go's `httpproxy` package, which kubectl uses.

use super::error::Error;
use http::Uri;
use ipnet::IpNet;
use std::net::IpAddr;

const DEFAULT_SOCKS_PORT: u16 = 1080;

/// Returns the proxy to reach `server` through, or `None` to connect directly.
///
/// `configured` is the kubeconfig's `proxy-url`. It wins over the environment, even `NO_PROXY`.
pub(super) fn choose(
    server: &Uri,
    configured: Option<&str>,
    environment: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>, Error> {
    if let Some(url) = configured {
        return Ok(Some(parse("proxy-url", url)?));
    }

    let is_http = server.scheme_str() == Some("http");
    let port = server.port_u16().unwrap_or(if is_http { 80 } else { 443 });
    let host = server.host().unwrap_or_default();
    let host = host.trim_matches(['[', ']']).to_lowercase();
    if is_loopback(&host) {
        return Ok(None);
    }

    let no_proxy = read_variable(&environment, "NO_PROXY").unwrap_or_default();
    for entry in no_proxy.to_lowercase().split(',') {
        if no_proxy_matches(entry.trim(), &host, port) {
            return Ok(None);
        }
    }

    let variable = if is_http { "HTTP_PROXY" } else { "HTTPS_PROXY" };
    match read_variable(&environment, variable) {
        Some(url) => Ok(Some(parse(variable, &url)?)),
        None => Ok(None),
    }
}

/// Reads a variable in upper case, or else in lower case. An empty one counts as unset.
fn read_variable(environment: impl Fn(&str) -> Option<String>, name: &str) -> Option<String> {
    [name, &name.to_lowercase()]
        .into_iter()
        .filter_map(environment)
        .find(|value| !value.is_empty())
}

fn is_loopback(host: &str) -> bool {
    match host.parse::<IpAddr>() {
        Ok(address) => address.is_loopback(),
        Err(_) => host == "localhost",
    }
}

/// Whether one entry of `NO_PROXY` covers the server.
fn no_proxy_matches(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }

    let address = host.parse::<IpAddr>().ok();
    if let Ok(network) = entry.parse::<IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }
    // This comes before the port is split off, because an IPv6 address can end in what looks like
    // a port.
    if let Ok(entry_address) = entry.parse::<IpAddr>() {
        return address == Some(entry_address);
    }

    // An entry with another port keeps it, and so matches nothing below.
    let name = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry);
    let name = name.trim_matches(['[', ']']);
    if address.is_some() {
        return name.parse().ok() == address;
    }

    // `.example` and `*.example` match only subdomains. `example` also matches itself.
    match name.trim_start_matches('*').strip_prefix('.') {
        Some(domain) => host.ends_with(&format!(".{domain}")),
        None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

/// Parses a proxy's URL. No error quotes it, because it may hold a password.
fn parse(field: &'static str, text: &str) -> Result<Uri, Error> {
    let with_scheme = if text.contains("://") {
        text.to_owned()
    } else {
        format!("http://{text}")
    };
    let url: Uri = with_scheme.parse().map_err(|_| malformed(field))?;
    let Some(authority) = url.authority() else {
        return Err(malformed(field));
    };

    match url.scheme_str() {
        Some("http" | "https") => Ok(url),
        Some("socks5" | "socks5h") => {
            if authority.as_str().contains('@') {
                let problem = "has a password, which works only for an http or https proxy";
                return Err(Error::value(field, problem));
            }
            // Go treats both schemes alike, and kube knows only `socks5`.
            let port = authority.port_u16().unwrap_or(DEFAULT_SOCKS_PORT);
            let url = format!("socks5://{}:{port}", authority.host());
            url.parse().map_err(|_| malformed(field))
        }
        _ => Err(malformed(field)),
    }
}

fn malformed(field: &'static str) -> Error {
    let problem = "must be an http, https or socks5 URL, such as http://proxy:3128";
    Error::value(field, problem)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(
        server: &str,
        configured: Option<&str>,
        no_proxy: &str,
    ) -> Result<Option<String>, Error> {
        let environment = |name: &str| match name {
            "https_proxy" => Some("proxy:3128".to_owned()),
            "NO_PROXY" => Some(no_proxy.to_owned()),
            _ => None,
        };
        let proxy = choose(&server.parse().unwrap(), configured, environment)?;
        Ok(proxy.map(|url| url.to_string()))
    }

    #[test]
    fn no_proxy_exempts_what_it_does_for_kubectl() {
        for (server, no_proxy, is_direct) in [
            ("https://api.example", "", false),
            ("https://api.example", "*", true),
            ("https://api.example", ",other, EXAMPLE ,", true),
            ("https://api.example", "ample", false),
            ("https://api.example", ".api.example", false),
            ("https://api.example", "*.example", true),
            ("https://api.example:6443", "api.example:6443", true),
            ("https://api.example:6443", "api.example:443", false),
            ("https://10.1.2.3:6443", "<local>,10.0.0.0/8", true),
            ("https://10.1.2.3:6443", "10.1.2.3:6443", true),
            ("https://10.1.2.3:6443", "2.3,11.0.0.0/8", false),
            ("https://[fd00::1]:6443", "fd00::/8", true),
            ("https://[fd00::1]:6443", "[fd00::1]:6443", true),
            ("https://127.0.0.2", "", true),
            ("https://localhost", "", true),
            ("http://api.example", "", true),
        ] {
            let expected = (!is_direct).then(|| "http://proxy:3128/".to_owned());
            assert_eq!(
                chosen(server, None, no_proxy).unwrap(),
                expected,
                "{server} with {no_proxy:?}"
            );
        }
    }

    #[test]
    fn the_kubeconfigs_proxy_wins_and_a_bad_one_is_not_quoted() {
        let proxy = chosen("https://localhost", Some("socks5://a"), "*").unwrap();
        assert_eq!(proxy.unwrap(), "socks5://a:1080/");

        for (url, reason) in [
            ("ftp://me:hunter2@a", "must be an http"),
            ("socks5://me:hunter2@a", "has a password"),
        ] {
            let error = chosen("https://a", Some(url), "").unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}
