//! Prints aligned columns, and the overview's rows in them.

use jiff::Timestamp;
use slipway::overview::Row;
use slipway_framework::commands::output::plain;
use std::io::Write;
use tabwriter::TabWriter;
use termtree::Tree;

const HEADER: [&str; 7] = [
    "NAMESPACE",
    "NAME",
    "READY",
    "STATE",
    "VERSION",
    "AGE",
    "REASON",
];

/// Lines of cells as text, with each column aligned.
pub(crate) fn aligned(lines: Vec<Vec<String>>) -> anyhow::Result<String> {
    let mut writer = TabWriter::new(Vec::new()).padding(2);
    for cells in lines {
        let cells: Vec<String> = cells.iter().map(|cell| plain(cell)).collect();
        writeln!(writer, "{}", cells.join("\t"))?;
    }

    let text = String::from_utf8(writer.into_inner()?)?;
    let lines: Vec<&str> = text.lines().map(str::trim_end).collect();
    Ok(lines.join("\n"))
}

/// A table of these rows and everything below them, with the tree drawn in the NAME column.
pub(crate) fn tree(roots: &[Row], with_namespace: bool) -> anyhow::Result<String> {
    let drawing: String = roots
        .iter()
        .map(|root| title_tree(root).to_string())
        .collect();
    let names = drawing.lines().map(str::to_owned);
    let rows = roots.iter().flat_map(Row::walk);
    render(names.zip(rows), with_namespace)
}

/// A table of these rows, without their children.
pub(crate) fn flat(rows: &[&Row], with_namespace: bool) -> anyhow::Result<String> {
    render(rows.iter().map(|row| (title(row), *row)), with_namespace)
}

/// `KIND/NAME`.
pub(crate) fn title(row: &Row) -> String {
    plain(&format!("{}/{}", row.kind, row.name))
}

fn title_tree(row: &Row) -> Tree<String> {
    Tree::new(title(row)).with_leaves(row.children.iter().map(title_tree))
}

/// Each row comes with the text of its NAME column.
fn render<'a>(
    rows: impl Iterator<Item = (String, &'a Row)>,
    with_namespace: bool,
) -> anyhow::Result<String> {
    let now = Timestamp::now();
    let mut lines = vec![HEADER.map(str::to_owned).to_vec()];
    for (name, row) in rows {
        lines.push(cells(name, row, now));
    }
    if !with_namespace {
        for line in &mut lines {
            line.remove(0);
        }
    }
    aligned(lines)
}

fn cells(name: String, row: &Row, now: Timestamp) -> Vec<String> {
    let ready = match row.ready {
        Some(true) => "True",
        Some(false) => "False",
        None => "Unknown",
    };
    let state = match row.replicas {
        Some(replicas) => format!("{}/{}", replicas.available, replicas.desired),
        None => row.phase.clone().unwrap_or_default(),
    };
    let version = row.version.as_deref().unwrap_or_default();
    let age = match row.created {
        Some(created) => format_age(now.duration_since(created).as_secs()),
        None => String::new(),
    };
    let separator = if row.reason.is_empty() || row.message.is_empty() {
        ""
    } else {
        ": "
    };

    vec![
        row.namespace.clone(),
        name,
        ready.to_owned(),
        state,
        version.trim_start_matches('v').to_owned(),
        age,
        format!("{}{separator}{}", row.reason, row.message),
    ]
}

/// An age in the largest unit that it has at least two of, such as `90m` or `3h`.
fn format_age(seconds: i64) -> String {
    for (length, unit) in [(365 * 86_400, "y"), (86_400, "d"), (3600, "h"), (60, "m")] {
        if seconds >= 2 * length {
            return format!("{}{unit}", seconds / length);
        }
    }
    format!("{}s", seconds.max(0))
}
