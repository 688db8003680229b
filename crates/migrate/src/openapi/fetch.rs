//! Finds an aggregated server's OpenAPI document.

use super::{GeneratedCrds, generate_crds};
use crate::{
    Error, Migration,
    api::escaped,
    object::{items, text, version_url},
};
use http::Method;
use serde_json::Value;

impl Migration {
    /// As [`generate_crds`], from the running server's document.
    ///
    /// The cluster's own document has it only if the server is recent enough, so the server is asked as well: through
    /// its Service, or directly if the kubeconfig points at it.
    pub async fn generate_crds(&self) -> Result<GeneratedCrds, Error> {
        let group = self
            .admin
            .get(&format!("/apis/{}", escaped(&self.group)))
            .await?;
        let group = group.ok_or_else(|| {
            Error::Unfit(format!(
                "the cluster does not serve the group {}",
                self.group
            ))
        })?;
        let api_service = self
            .find_api_service()
            .await
            .ok()
            .flatten()
            .unwrap_or_default();
        let version = api_service["spec"]["version"]
            .as_str()
            .or(items(&group["versions"])
                .first()
                .and_then(|it| it["version"].as_str()));
        let root = version_url(&self.group, version.unwrap_or_default());
        let discovery = self.admin.get(&root).await?.unwrap_or_default();

        let mut urls = vec![
            format!("/openapi/v3{root}"),
            "/openapi/v2".to_owned(),
            "/swagger.json".to_owned(),
        ];
        if let service @ Value::Object(_) = &api_service["spec"]["service"] {
            let [namespace, name] = ["namespace", "name"].map(|it| escaped(text(&service[it])));
            let port = service["port"].as_u64().unwrap_or(443);
            let proxy =
                format!("/api/v1/namespaces/{namespace}/services/https:{name}:{port}/proxy");
            urls.extend(["swagger.json", "openapi/v2"].map(|path| format!("{proxy}/{path}")));
        }
        let mut reasons = Vec::new();
        for url in urls {
            match self
                .admin
                .probe(Method::GET, &url, &Value::Null)
                .await
                .map(|it| generate_crds(&it, &self.group, &discovery))
            {
                Ok(Ok(generated)) => return Ok(generated),
                Ok(Err(error)) => reasons.push(format!("{url}: {error}")),
                Err(error) => reasons.push(format!(
                    "{url}: {}",
                    error
                        .code()
                        .map_or("no answer".to_owned(), |it| it.to_string())
                )),
            }
        }
        let reasons = reasons.join("; ");
        Err(Error::Unfit(format!(
            "found no OpenAPI document for {} ({reasons}). Save the server's own, and pass it with --openapi",
            self.group
        )))
    }
}
