//! The `new` command, which writes an operator's crate.

use anyhow::{Context, bail};
use serde_json::Value;
use slipway_apply::manifest;
use slipway_framework::{
    commands::{connection::Connection, migrate::ServerFlags, output},
    migrate::{Console, Migration, Options, generate_crds, groups_in},
    parity::CaseOptions,
};
use slipway_scaffold::{Framework, Package, Sources, Survey, port, starter};
use std::path::PathBuf;

/// Write the crate of a new operator: a small one to start from, or the port of an existing API.
#[derive(clap::Args)]
#[command(mut_group("ServerFlags", |group| group.requires("from_group")))]
pub(crate) struct Args {
    /// The folder to create. Its last part names the crate, its binary and the operator.
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// The API group. The default is NAME.example.com, or the only one in the --openapi file.
    #[arg(long, conflicts_with = "from_group")]
    group: Option<String>,
    /// The kind. The default is NAME in CamelCase.
    #[arg(long, conflicts_with_all = ["from_group", "openapi"])]
    kind: Option<String>,
    /// Port this group from the running server, with its rules, its conversions and a parity test.
    #[arg(long, value_name = "GROUP")]
    from_group: Option<String>,
    /// Port the API in this OpenAPI document, or - for stdin. Without --from-group, no cluster is
    /// needed.
    #[arg(long, value_name = "FILE")]
    openapi: Option<PathBuf>,
    /// Where the crate gets the framework: a checkout of Slipway, or its git URL. The default is the
    /// checkout that this program was built from.
    #[arg(long, value_name = "PATH|URL")]
    framework: Option<String>,
    #[command(flatten, next_help_heading = "With --from-group")]
    server: ServerFlags,
}

impl Args {
    pub(crate) async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let framework = match &self.framework {
            Some(source) => Framework::parse(source)?,
            None => Framework::of_this_build()?,
        };
        let package = Package::new(&self.folder, framework)?;
        let document = self.openapi.as_deref().map(manifest::read_document);

        let sources = match (&self.from_group, document.transpose()?) {
            (Some(group), document) => {
                self.port_server(&package, group, document, connection)
                    .await?
            }
            (None, Some(document)) => self.port_document(&package, &document)?,
            (None, None) => starter(&package, self.group.as_deref(), self.kind.as_deref())?,
        };
        for note in package.write(sources)? {
            output::progress(output::plain(&note));
        }

        let folder = output::plain(&self.folder.to_string_lossy());
        output::print(format_args!(
            "Created {folder}. Its README.md says what to do next."
        ))?;
        Ok(())
    }

    async fn port_server(
        &self,
        package: &Package,
        group: &str,
        document: Option<Value>,
        connection: &Connection,
    ) -> anyhow::Result<Sources> {
        let mut cases = CaseOptions::default();
        cases.samples = self.server.samples()?;
        cases.on_subject = |subject| Stderr.progress(&format!("  {subject}"));
        let server = self.server.server(connection)?;
        let migration = Migration::new(connection.config()?, group, Options::default(), Stderr)?;
        let mut described = match &document {
            Some(document) => migration.generate_crds_from(document).await?,
            None => migration.generate_crds().await?,
        };

        described.remove_notes_on_rules();
        let crds = &described.with_every_version;
        let survey = Survey::take(&server, crds, &cases, |line| Stderr.progress(line)).await?;
        Ok(port(package, &described, Some(survey))?)
    }

    fn port_document(&self, package: &Package, document: &Value) -> anyhow::Result<Sources> {
        let group = match &self.group {
            Some(group) => group,
            None => only_group(document).context("cannot tell which API to port")?,
        };
        let described = generate_crds(document, group, &Value::Null)?;
        Ok(port(package, &described, None)?)
    }
}

fn only_group(document: &Value) -> anyhow::Result<&str> {
    match Vec::from_iter(groups_in(document)).as_slice() {
        [] => bail!("the document has no paths under /apis/GROUP/VERSION"),
        [only] => Ok(only),
        several => bail!(
            "pass --group with one of {}",
            output::plain(&several.join(", "))
        ),
    }
}

/// Shows progress. Reading an API's description asks no questions.
struct Stderr;

impl Console for Stderr {
    fn progress(&self, line: &str) {
        output::progress(output::plain(line));
    }

    fn confirm(&self, _question: &str) -> bool {
        false
    }
}
