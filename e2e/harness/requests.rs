//! What the API server has been asked.

use super::space::Space;

#[derive(Clone, Copy, Debug)]
pub struct Requests {
    pub all: f64,
    pub writes: f64,
}

impl Space<'_> {
    /// Reads the API server's own count of requests, for every kind that Slipway or its peer
    /// uses. Watches are left out.
    pub async fn requests(&self) -> Requests {
        let request = http::Request::get("/metrics").body(Vec::new()).unwrap();
        let metrics = self.client.request_text(request).await.unwrap();
        let count = |verbs: &[&str]| {
            let kinds = [
                "machine",
                "cluster",
                "event",
                "node",
                "secret",
                "pods",
                "replicaset",
                "deployment",
            ];
            let lines = metrics.lines().filter(|line| {
                line.starts_with("apiserver_request_total{")
                    && !line.contains("rbac")
                    && kinds
                        .iter()
                        .any(|kind| line.contains(&format!(r#",resource="{kind}"#)))
                    && verbs
                        .iter()
                        .any(|verb| line.contains(&format!(r#"verb="{verb}""#)))
            });
            lines
                .map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap())
                .sum::<f64>()
        };
        let writes = count(&["POST", "PUT", "PATCH", "APPLY", "DELETE"]);
        Requests {
            all: writes + count(&["GET", "LIST"]),
            writes,
        }
    }
}
