//! What a replay does on our own control plane, where an object may stay for many questions.

use super::{Role, Server, real_writes, transport::Transport};
use crate::{Answer, Error, Subject};
use http::Method;
use serde_json::{Value, json};

impl Server {
    pub(crate) async fn create_namespace(&self, name: &str) -> Result<(), Error> {
        let namespace = json!({"metadata": {"name": name}});
        // It is refused if it exists.
        let transport = self.own_transport()?;
        transport
            .ask(Method::POST, "/api/v1/namespaces", &namespace)
            .await?;
        Ok(())
    }

    /// Really creates the object. Returns `None` if it is refused.
    pub(crate) async fn store(
        &self,
        subject: &Subject,
        object: &Value,
    ) -> Result<Option<Value>, Error> {
        let answer = self.own_transport()?.create(subject, object, false).await?;
        Ok(answer.accepted().cloned())
    }

    /// A dry run of an update to an object that [`store`](Self::store) returned.
    pub(crate) async fn try_update(
        &self,
        subject: &Subject,
        stored: &Value,
        edit: impl Fn(&mut Value),
    ) -> Result<Option<Answer>, Error> {
        self.own_transport()?
            .update(subject, stored, edit, true)
            .await
    }

    /// The object at the subject's version. A conversion that fails is a refusal.
    pub(crate) async fn read(&self, subject: &Subject, stored: &Value) -> Result<Answer, Error> {
        let url = subject.resource.object_url(stored);
        self.transport.ask(Method::GET, &url, &Value::Null).await
    }

    /// An operator may refuse the deletion. The object then stays under a name of no further use.
    pub(crate) async fn discard(&self, subject: &Subject, stored: &Value) -> Result<(), Error> {
        match real_writes::delete(self.own_transport()?, subject, stored).await {
            Err(Error::Request { cause, .. }) if cause.code().is_some() => Ok(()),
            result => result,
        }
    }

    fn own_transport(&self) -> Result<&Transport, Error> {
        match self.role {
            Role::Local => Ok(&self.transport),
            Role::InUse(_) | Role::Scratch => Err(Error::NotLocal),
        }
    }
}
