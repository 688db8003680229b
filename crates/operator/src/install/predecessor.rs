//! An install's part in standing aside for a predecessor's controllers.

use super::error::InstallError;
use crate::{
    Installation, Operator,
    stand_aside::{Record, Subresources},
};
use kube::Client;
use serde_json::Value;

impl Operator {
    /// Whether the CRDs say that the operator [stands aside](Self::can_stand_aside). `None` if
    /// nobody has chosen.
    pub async fn stands_aside(&self, client: &Client) -> Result<Option<bool>, InstallError> {
        Ok(self.read_record(client).await?.stands_aside)
    }

    /// Sets this operator's [`StandAside`](crate::StandAside) from the CRDs, once, so that its kinds
    /// convert in this process as they do in the cluster's manager.
    pub async fn load_stand_aside(&self, client: &Client) -> Result<(), InstallError> {
        if let Some(switch) = &self.stand_aside {
            switch.set(self.read_record(client).await?.is_on());
        }
        Ok(())
    }

    /// Whether the installation's settings, or an earlier record, say which subresources the
    /// predecessor's CRDs had.
    pub async fn knows_older_subresources(
        &self,
        client: &Client,
        installation: &Installation,
    ) -> Result<bool, InstallError> {
        let is_recorded = self.read_record(client).await?.is_on();
        Ok(is_recorded || !installation.chosen_subresources(self).is_empty())
    }

    /// Records whether the operator stands aside, on a predecessor's CRDs that are about to be
    /// upgraded. `older_crds` are those CRDs as they were, whose subresources are recorded too,
    /// unless an earlier record or the installation's settings name others.
    pub async fn record_takeover(
        &self,
        client: &Client,
        installation: &Installation,
        stands_aside: bool,
        older_crds: &[Value],
    ) -> Result<(), InstallError> {
        let version = self.older_version.as_deref().unwrap_or_default();
        let mut subresources = subresources_of(older_crds, version);
        subresources.extend(self.read_record(client).await?.subresources);
        subresources.extend(installation.chosen_subresources(self));
        let record = Record {
            stands_aside: Some(stands_aside),
            subresources,
        };
        self.write_record(client, &record).await
    }

    /// Removes what [`record_takeover`](Self::record_takeover) wrote.
    pub async fn forget_takeover(&self, client: &Client) -> Result<(), InstallError> {
        self.write_record(client, &Record::default()).await
    }

    /// Fits an installation to a cluster: to its server's version and, if the operator is to stand
    /// aside there, to the subresources that the predecessor had.
    pub async fn fit_to_cluster(
        &self,
        client: &Client,
        installation: Installation,
    ) -> Result<Installation, InstallError> {
        let mut installation = installation.for_server(client).await?;
        let record = self.wanted_record(client, &installation).await?;
        if record.is_on() {
            installation.recorded_subresources = record.subresources;
        }
        Ok(installation)
    }

    /// Makes the record say what the installation asks for, if it does not yet.
    pub(super) async fn update_record(
        &self,
        client: &Client,
        installation: &Installation,
    ) -> Result<(), InstallError> {
        let wanted = self.wanted_record(client, installation).await?;
        if wanted == self.read_record(client).await? {
            return Ok(());
        }
        self.write_record(client, &wanted).await
    }

    /// The cluster's record, overridden by the admin's choices.
    async fn wanted_record(
        &self,
        client: &Client,
        installation: &Installation,
    ) -> Result<Record, InstallError> {
        let choice = installation.stand_aside_choice();
        if choice == Some(true) && self.stand_aside.is_none() {
            return Err(InstallError::CannotStandAside);
        }
        let mut record = self.read_record(client).await?;
        record.stands_aside = choice.or(record.stands_aside);
        if record.is_on() {
            record
                .subresources
                .extend(installation.chosen_subresources(self));
            if choice.is_some() && record.subresources.is_empty() {
                return Err(InstallError::UnknownSubresources);
            }
        }
        Ok(record)
    }

    async fn read_record(&self, client: &Client) -> Result<Record, InstallError> {
        Record::read(client, &self.predecessor_crds())
            .await
            .map_err(InstallError::read)
    }

    async fn write_record(&self, client: &Client, record: &Record) -> Result<(), InstallError> {
        record
            .write(client, &self.predecessor_crds())
            .await
            .map_err(|error| InstallError::RecordWrite(Box::new(error)))
    }
}

fn subresources_of(crds: &[Value], version_name: &str) -> Subresources {
    let mut by_crd = Subresources::new();
    for crd in crds {
        let mut versions = crd["spec"]["versions"].as_array().into_iter().flatten();
        if let Some(name) = crd["metadata"]["name"].as_str()
            && let Some(version) = versions.find(|version| version["name"] == version_name)
        {
            let subresources = version["subresources"].as_object().into_iter().flatten();
            let names = subresources.map(|(name, _)| name.clone());
            by_crd.insert(name.to_owned(), names.collect());
        }
    }
    by_crd
}
