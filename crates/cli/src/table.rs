//! Aligned columns, and the fleet's rows in them.

use crate::output::plain;
use jiff::Timestamp;
use slipway_controllers::overview::Row;
use std::io::Write;
use tabwriter::TabWriter;
use termtree::Tree;

pub(crate) fn aligned(lines: impl IntoIterator<Item = Vec<String>>) -> anyhow::Result<String> {
    let mut writer = TabWriter::new(Vec::new()).padding(2);
    for cells in lines {
        writeln!(
            writer,
            "{}",
            Vec::from_iter(cells.iter().map(|cell| plain(cell))).join("\t")
        )?;
    }
    let text = String::from_utf8(writer.into_inner()?)?;
    Ok(Vec::from_iter(text.lines().map(str::trim_end)).join("\n"))
}

/// The rows with everything below them.
pub(crate) fn tree(roots: &[Row], with_namespace: bool) -> anyhow::Result<String> {
    fn branches(row: &Row) -> Tree<String> {
        Tree::new(title(row)).with_leaves(row.children.iter().map(branches))
    }
    let drawing: String = roots
        .iter()
        .map(|root| branches(root).to_string())
        .collect();
    render(
        drawing
            .lines()
            .map(str::to_owned)
            .zip(roots.iter().flat_map(Row::walk)),
        with_namespace,
    )
}

/// Just these rows.
pub(crate) fn flat(rows: &[&Row], with_namespace: bool) -> anyhow::Result<String> {
    render(rows.iter().map(|row| (title(row), *row)), with_namespace)
}

pub(crate) fn title(row: &Row) -> String {
    plain(&format!("{}/{}", row.kind, row.name))
}

fn render<'a>(
    rows: impl Iterator<Item = (String, &'a Row)>,
    with_namespace: bool,
) -> anyhow::Result<String> {
    let now = Timestamp::now();
    let header = [
        "NAMESPACE",
        "NAME",
        "READY",
        "STATE",
        "VERSION",
        "AGE",
        "REASON",
    ]
    .map(str::to_owned);
    let lines = rows.map(|(title, row)| {
        let ready = row
            .ready
            .map_or("Unknown", |ready| if ready { "True" } else { "False" });
        let size = row
            .replicas
            .map(|it| format!("{}/{}", it.available, it.desired));
        let reason = Vec::from_iter(
            [&*row.reason, &*row.message]
                .into_iter()
                .filter(|it| !it.is_empty()),
        );
        [
            row.namespace.clone(),
            title,
            ready.to_owned(),
            size.or(row.phase.clone()).unwrap_or_default(),
            row.version
                .as_deref()
                .unwrap_or_default()
                .trim_start_matches('v')
                .to_owned(),
            row.created
                .map(|created| age(now.duration_since(created).as_secs()))
                .unwrap_or_default(),
            reason.join(": "),
        ]
    });
    aligned(
        [header]
            .into_iter()
            .chain(lines)
            .map(|cells| cells.into_iter().skip((!with_namespace).into()).collect()),
    )
}

/// In the largest unit that it has two of.
fn age(seconds: i64) -> String {
    let units = [(365 * 86_400, "y"), (86_400, "d"), (3600, "h"), (60, "m")];
    let (length, unit) = units
        .into_iter()
        .find(|(length, _)| seconds >= 2 * length)
        .unwrap_or((1, "s"));
    format!("{}{unit}", seconds.max(0) / length)
}
