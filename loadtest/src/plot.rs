//! Line charts, as SVG.

use std::path::Path;

use plotters::prelude::*;

/// Colours that stay apart for most kinds of colour blindness.
const COLOURS: [RGBColor; 5] =
    [RGBColor(0, 114, 178), RGBColor(213, 94, 0), RGBColor(0, 158, 115), RGBColor(204, 121, 167), RGBColor(90, 90, 90)];
const FONT: &str = "sans-serif";

/// One chart.
pub struct Plot {
    pub title: &'static str,
    pub x_label: &'static str,
    pub y_label: &'static str,
    /// Both axes are, or neither.
    pub logarithmic: bool,
    pub lines: Vec<(String, Vec<(f64, f64)>)>,
}

impl Plot {
    pub fn draw(&self, path: &Path) -> anyhow::Result<()> {
        // Logarithms are drawn on plain axes, whose type is then the same for every chart.
        let place = |value: f64| if self.logarithmic { value.log10() } else { value };
        let placed = |points: &[(f64, f64)]| -> Vec<_> {
            points.iter().map(|(x, y)| (place(*x), place(*y))).filter(|(x, y)| x.is_finite() && y.is_finite()).collect()
        };
        let all: Vec<_> = self.lines.iter().flat_map(|(_, points)| placed(points)).collect();
        let range = |values: Vec<f64>, headroom: f64| {
            let (least, most) = values.iter().fold((f64::MAX, 0.0), |(least, most), v| (v.min(least), v.max(most)));
            if self.logarithmic {
                least.min(most).floor()..most.floor() + 1.0
            } else {
                0.0..(most * headroom).max(1e-3)
            }
        };
        let (xs, ys) = all.into_iter().unzip();
        let (x, y) = (range(xs, 1.02), range(ys, 1.45));
        let ticks =
            |range: &std::ops::Range<f64>| if self.logarithmic { (range.end - range.start) as usize + 1 } else { 8 };
        let label = |value: &f64| match if self.logarithmic { 10_f64.powf(*value) } else { *value } {
            value @ 999_999.0.. => format!("{}M", (value / 1e3).round() / 1e3),
            value @ 999.9.. => format!("{}k", value.round() / 1e3),
            value => format!("{}", (value * 1e3).round() / 1e3),
        };

        let area = SVGBackend::new(path, (720, 400)).into_drawing_area();
        area.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&area)
            .caption(self.title, (FONT, 20))
            .margin(18)
            .x_label_area_size(44)
            .y_label_area_size(58)
            .build_cartesian_2d(x.clone(), y.clone())?;
        chart
            .configure_mesh()
            .x_desc(self.x_label)
            .y_desc(self.y_label)
            .x_labels(ticks(&x))
            .y_labels(ticks(&y))
            .x_label_formatter(&label)
            .y_label_formatter(&label)
            .label_style((FONT, 16))
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.1))
            .draw()?;
        for ((name, points), colour) in self.lines.iter().zip(COLOURS) {
            let style = colour.filled().stroke_width(2);
            let line = LineSeries::new(placed(points), style).point_size(if points.len() < 20 { 3 } else { 0 });
            chart.draw_series(line)?.label(name).legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
        let falls = self.lines.iter().all(|(_, points)| points.first().map(|p| p.1) > points.last().map(|p| p.1));
        let corner = if falls { SeriesLabelPosition::UpperRight } else { SeriesLabelPosition::UpperLeft };
        let mut legend = chart.configure_series_labels();
        legend.position(corner).label_font((FONT, 16)).background_style(WHITE.mix(0.85)).draw()?;
        Ok(area.present()?)
    }
}
