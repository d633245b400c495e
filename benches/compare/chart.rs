//! The ratios as bars, on a logarithmic scale.

use crate::measure::Line;

const ROW: usize = 20;
const TOP: usize = 56;
/// Where a ratio of 1 is drawn, and how far from it a ratio of 10.
const EVEN: f64 = 640.0;
const DECADE: f64 = 110.0;
/// Bars end here; their labels tell the rest.
const LONGEST: f64 = 2.2;

pub fn draw(lines: &[Line]) -> String {
    let height = TOP + lines.len() * ROW + 10;
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 960 {height}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="10" y="22" font-size="15" font-weight="bold">sea-orm-key-table beside its alternatives</text>
<text x="{}" y="22" text-anchor="end" fill="#b4531f">the other is faster</text>
<text x="{}" y="22" fill="#1f6fb4">this crate is faster</text>
"##,
        EVEN - 10.0,
        EVEN + 10.0
    );
    for decade in 0..3_u32 {
        let (x, label) = (EVEN + f64::from(decade) * DECADE, 10_u32.pow(decade));
        svg += &format!(
            r##"<path d="M{x} {}V{height}" stroke="#ccc"/><text x="{x}" y="{}" text-anchor="middle">{label}×</text>"##,
            TOP - 8,
            TOP - 12
        );
    }
    for (row, Line { work, beside, ratio }) in lines.iter().enumerate() {
        let (top, baseline) = (TOP + row * ROW, TOP + row * ROW + 11);
        let width = ratio.log10().abs().min(LONGEST) * DECADE;
        let (x, colour, label_x) = if *ratio <= 1.0 {
            (EVEN, "#1f6fb4", EVEN + width)
        } else {
            (EVEN - width, "#b4531f", EVEN)
        };
        let factor = ratio.max(1.0 / ratio);
        let digits = if factor < 10.0 { 2 } else { 0 };
        let [work, beside] = [work, beside].map(|text| text.replace('`', ""));
        svg += &format!(
            r#"
<text x="10" y="{baseline}">{work}</text><text x="370" y="{baseline}">{beside}</text>
<rect x="{x:.1}" y="{top}" width="{width:.1}" height="14" fill="{colour}"/><text x="{:.1}" y="{baseline}" fill="{colour}">{factor:.digits$}×</text>"#,
            label_x + 5.0
        );
    }
    svg + "\n</svg>\n"
}
