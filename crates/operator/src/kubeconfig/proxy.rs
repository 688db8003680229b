//! Chooses the proxy for a server, by the rules of Go's `httpproxy` package, which kubectl follows.

use super::Error;
use http::Uri;
use ipnet::IpNet;
use std::net::IpAddr;

/// `configured` is the kubeconfig's `proxy-url`, which wins over the environment and over `NO_PROXY`.
pub(super) fn choose(
    server: &Uri,
    configured: Option<&str>,
    environment: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>, Error> {
    if let Some(url) = configured {
        return parse("proxy-url", url).map(Some);
    }
    let variable = |name: &str| {
        let values = [environment(name), environment(&name.to_lowercase())];
        values.into_iter().flatten().find(|value| !value.is_empty())
    };
    let is_plain = server.scheme_str() == Some("http");
    let host = server
        .host()
        .unwrap_or_default()
        .trim_matches(['[', ']'])
        .to_lowercase();
    let port = server.port_u16().unwrap_or(if is_plain { 80 } else { 443 });
    let is_loopback = host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback());
    let no_proxy = variable("NO_PROXY").unwrap_or_default().to_lowercase();
    if is_loopback
        || no_proxy
            .split(',')
            .any(|entry| is_exempt(entry.trim(), &host, port))
    {
        return Ok(None);
    }
    let name = if is_plain {
        "HTTP_PROXY"
    } else {
        "HTTPS_PROXY"
    };
    variable(name).map(|url| parse(name, &url)).transpose()
}

fn is_exempt(entry: &str, host: &str, port: u16) -> bool {
    let address = host.parse::<IpAddr>().ok();
    if let Ok(network) = entry
        .parse::<IpNet>()
        .or_else(|_| entry.parse::<IpAddr>().map(IpNet::from))
    {
        return address.is_some_and(|address| network.contains(&address));
    }
    let name = entry
        .strip_suffix(&format!(":{port}"))
        .unwrap_or(entry)
        .trim_matches(['[', ']']);
    match name.trim_start_matches('*').strip_prefix('.') {
        _ if entry == "*" => true,
        _ if address.is_some() => name.parse().ok() == address,
        Some(domain) => host.ends_with(&format!(".{domain}")),
        None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

/// No message quotes the URL, which may hold a password.
fn parse(field: &'static str, text: &str) -> Result<Uri, Error> {
    let malformed = || {
        Error::value(
            field,
            "must be an http, https or socks5 URL, such as http://proxy:3128",
        )
    };
    let text = if text.contains("://") {
        text.to_owned()
    } else {
        format!("http://{text}")
    };
    let url: Uri = text.parse().map_err(|_| malformed())?;
    match url
        .scheme_str()
        .zip(url.authority())
        .ok_or_else(malformed)?
    {
        ("http" | "https", _) => Ok(url),
        ("socks5" | "socks5h", authority) if authority.as_str().contains('@') => Err(Error::value(
            field,
            "has a password, which works only for an http or https proxy",
        )),
        ("socks5" | "socks5h", authority) => {
            let port = authority.port_u16().unwrap_or(1080);
            format!("socks5://{}:{port}", authority.host())
                .parse()
                .map_err(|_| malformed())
        }
        _ => Err(malformed()),
    }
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
        Ok(choose(&server.parse().unwrap(), configured, environment)?.map(|url| url.to_string()))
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
        assert_eq!(
            chosen("https://localhost", Some("socks5://a"), "*")
                .unwrap()
                .unwrap(),
            "socks5://a:1080/"
        );
        for (url, reason) in [
            ("ftp://me:hunter2@a", "must be an http"),
            ("socks5://me:hunter2@a", "has a password"),
        ] {
            let error = chosen("https://a", Some(url), "").unwrap_err().to_string();
            assert!(
                error.contains(reason) && !error.contains("hunter2"),
                "{error}"
            );
        }
    }
}
