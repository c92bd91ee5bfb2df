//! A bar for each case that has a peer, as SVG.

use super::report::Results;

const ROW: usize = 24;
/// Where a ratio of one lies, and the width of a factor of ten.
const PARITY: f64 = 380.0;
const DECADE: f64 = 240.0;

pub(super) fn draw(all: &[Results]) -> String {
    let x = |ratio: f64| PARITY + DECADE * ratio.log10();
    let rows: Vec<_> = all.iter().filter_map(Results::against_peer).collect();
    let (bottom, height) = (ROW * (rows.len() + 1), ROW * (rows.len() + 2) + 8);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 820 {height}' font-family='sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='8' y='16' font-weight='bold'>duly's speed as a multiple of the peer's. A black mark is the target.</text>\n"
    );
    for tick in [1.0, 2.0, 5.0, 10.0, 20.0] {
        let (x, label) = (x(tick), bottom + 20);
        svg += &format!("<path d='M{x:.0} {ROW}V{bottom}' stroke='#ccc'/>");
        svg += &format!("<text x='{x:.0}' y='{label}' text-anchor='middle'>{tick}x</text>\n");
    }
    for (index, (label, ratio, target)) in rows.into_iter().enumerate() {
        let (top, end) = (ROW * (index + 1) + 4, x(ratio));
        let (line, left, width) = (top + 13, end.min(PARITY), (end - PARITY).abs());
        let colour = if ratio >= target { "#3a7ebf" } else { "#e69f00" };
        svg += &format!(
            "<text x='8' y='{line}'>{label}</text><rect x='{left:.0}' y='{top}' width='{width:.0}' height='16' \
             fill='{colour}'/><path d='M{:.0} {top}v16' stroke='black' stroke-width='2'/>\
             <text x='{:.0}' y='{line}'>{ratio:.1}x</text>\n",
            x(target),
            end.max(x(target)).max(PARITY) + 6.0
        );
    }
    svg + "</svg>\n"
}
