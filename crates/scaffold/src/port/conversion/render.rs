//! Writes a kind's `conversion.rs`.

use super::table::{Evidence, Side, Step, Table};
use crate::code::{comments::comment, literals::string};
use slipway_core::Location;

const EMPTY_STRINGS: &str = include_str!("../../../templates/port/empty_strings.rs.in");
const UNCONVERTED: &str = include_str!("../../../templates/port/unconverted.rs.in");

pub(in crate::port) fn file(kind: &str, tables: &[Table]) -> String {
    let mut file = format!(
        "//! How the versions of `{kind}` differ.\n//!\n\
         //! Each table converts in both directions, and copies any field that it does not name.\n\n\
         use slipway_framework::prelude::*;\n"
    );
    for table in tables {
        file += &function(table);
    }

    let steps = || tables.iter().flat_map(|table| &table.steps);
    if steps().any(|step| {
        matches!(
            step,
            Step::Moved {
                drops_empty: true,
                ..
            }
        )
    }) {
        file += &format!("\n{EMPTY_STRINGS}");
    }
    if steps().any(|step| matches!(step, Step::Retyped(_))) {
        file += &format!("\n{UNCONVERTED}");
    }
    file
}

fn function(table: &Table) -> String {
    let mut text = format!("\npub(crate) fn {}() -> Conversion {{\n", table.function());
    for path in &table.unnameable {
        let remark = format!(
            "Check: {} differs, and no step can name it. `Conversion::whole` can convert it.",
            literal(path)
        );
        text += &comment("    //", &remark);
    }

    for path in &table.added {
        let remark = format!(
            "Check: only one version had {}, so the other was given it too. If the field was \
             renamed, take it out of that type, and add a step.",
            literal(path)
        );
        text += &comment("    //", &remark);
    }

    text += "    Conversion::new()\n";
    let mut last_remark = "";
    for step in &table.steps {
        if remark(step) != last_remark {
            last_remark = remark(step);
            text += &comment("        //", last_remark);
        }
        text += &format!("        {}\n", call(step));
    }
    text + "}\n"
}

pub(super) fn call(step: &Step) -> String {
    match step {
        Step::Moved {
            paths, drops_empty, ..
        } => {
            let paths = format!("{}, {}", literal(&paths.old), literal(&paths.new));
            if *drops_empty {
                format!(".computed({paths}, none_if_empty, empty_if_none)")
            } else {
                format!(".moved({paths})")
            }
        }
        Step::Retyped(path) => format!(
            ".computed({0}, {0}, unconverted, unconverted)",
            literal(path)
        ),
        Step::OnlyIn(Side::Old, path) => format!(".only_in_old({})", literal(path)),
        Step::OnlyIn(Side::New, path) => format!(".only_in_new({})", literal(path)),
    }
}

fn remark(step: &Step) -> &'static str {
    match step {
        Step::Moved { evidence, .. } => match evidence {
            Evidence::Seen => "Seen in the old server's own conversions.",
            Evidence::Sibling => "Not seen, but beside a field that was seen to move in this way.",
            Evidence::Values => {
                "Check: the old server showed equal values under these other names."
            }
            Evidence::Schema => "Check: guessed from the schemas, by name and type.",
        },
        Step::Retyped(_) => "Check: the type differs. Write a function for each direction.",
        Step::OnlyIn(..) => "Check: no counterpart was found, so an annotation keeps the value.",
    }
}

fn literal(path: &Location) -> String {
    string(&path.to_string())
}
