//! Memory and time against the fleet's size, as SVG.

use crate::{figures::Figures, fleet::SIZES};

const SERIES: [(&str, &str, &str); 2] = [
    ("unserved", "no provider", "#0969da"),
    ("simulated", "to Running, with Nodes", "#bc4c00"),
];
const WIDTH: f64 = 280.0;
const HEIGHT: f64 = 160.0;

/// `None` unless both series were measured.
pub fn growth(figures: &Figures) -> Option<String> {
    let memory = panel(figures, "peak MiB", 40)?;
    let time = panel(figures, "seconds", 400)?;
    let legend = SERIES.iter().zip([40, 140]).map(|((_, label, color), x)| {
        format!(r#"<text x="{x}" y="250" fill="{color}">{label}</text>"#)
    });
    Some(format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 730 262" font-family="sans-serif" font-size="12">
<rect width="730" height="262" fill="white"/>
{memory}{time}{}
</svg>
"#,
        legend.collect::<String>()
    ))
}

fn panel(figures: &Figures, what: &str, left: u32) -> Option<String> {
    let value = |series: &str, size: usize| figures.median(&format!("{series} {size}: {what}"));
    let largest = SIZES[SIZES.len() - 1];
    let top = value(SERIES[0].0, largest)?.max(value(SERIES[1].0, largest)?);
    let x = |size: usize| size as f64 / largest as f64 * WIDTH;
    let mut svg = format!(
        r#"<g transform="translate({left} 50)"><text y="-28" font-weight="bold">{what}, by Machines</text><path d="M0 0V{HEIGHT}H{WIDTH}" fill="none" stroke="gray"/>"#
    );
    for size in SIZES {
        svg += &format!(
            r#"<text x="{:.0}" y="{}" text-anchor="middle" font-size="10">{size}</text>"#,
            x(size),
            HEIGHT + 14.0
        );
    }
    for (series, _, color) in SERIES {
        let mut line = String::new();
        for (x, value) in SIZES
            .iter()
            .filter_map(|size| Some((x(*size), value(series, *size)?)))
        {
            let y = HEIGHT * (1.0 - value / top);
            line += &format!("{x:.0},{y:.0} ");
            svg += &format!(
                r#"<circle cx="{x:.0}" cy="{y:.0}" r="3" fill="{color}"/><text x="{x:.0}" y="{:.0}" text-anchor="end" fill="{color}">{value:.1}</text>"#,
                y - 5.0
            );
        }
        svg += &format!(r#"<polyline points="{line}" fill="none" stroke="{color}"/>"#);
    }
    Some(svg + "</g>\n")
}
