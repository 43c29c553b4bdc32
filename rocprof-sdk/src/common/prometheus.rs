//! A running profile's statistics, in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use rocprof_core::model::Loss;
use rocprof_core::text::OneLine;

use super::{Histogram, LivePath, LiveStatistics};

/// The buckets' bounds are these powers of two of nanoseconds: from 1 µs to 69 s. They are the same
/// in every process, so that a query can add processes up.
const POWERS: std::ops::RangeInclusive<u32> = 10..=36;

impl LiveStatistics {
    /// The histograms and losses in Prometheus's text format, as `rocprof-rs ctl PID metrics`
    /// prints them. Serve it with the content type `text/plain; version=0.0.4; charset=utf-8`.
    pub fn to_prometheus(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = self.write_prometheus(&mut text);
        text
    }

    fn write_prometheus(&self, out: &mut String) -> fmt::Result {
        let name = "rocprof_recording";
        write_header(out, name, "gauge", "Whether the profile is recording.")?;
        writeln!(out, "{name} {}", u8::from(self.is_recording))?;

        let name = "rocprof_losses_total";
        write_header(out, name, "counter", "What could not be recorded.")?;
        for &loss in Loss::ALL {
            let (kind, count) = (loss.key(), self.losses[loss]);
            writeln!(out, "{name}{{kind=\"{kind}\"}} {count}")?;
        }

        let help = "How long a region's calls took on the host.";
        self.write_histograms(out, "rocprof_region_host_seconds", help, |it| &it.host)?;
        let help = "How long the kernels of each wholly traced call of a region ran.";
        self.write_histograms(out, "rocprof_region_gpu_seconds", help, |it| &it.gpu)
    }

    fn write_histograms(
        &self,
        out: &mut String,
        name: &str,
        help: &str,
        histogram_of: fn(&LivePath) -> &Histogram,
    ) -> fmt::Result {
        // Escaping can give two paths one label, and a series must not come twice.
        let mut by_label = BTreeMap::<_, Histogram>::new();
        for path in self.paths.iter().filter(|it| histogram_of(it).count() > 0) {
            let histogram = by_label.entry(label(&path.path)).or_default();
            histogram.merge(histogram_of(path));
        }
        write_header(out, name, "histogram", help)?;
        for (path, histogram) in by_label {
            for nanos in POWERS.map(|power| 1 << power) {
                let (bound, count) = (nanos as f64 / 1e9, histogram.count_up_to(nanos));
                writeln!(out, "{name}_bucket{{{path},le=\"{bound}\"}} {count}")?;
            }
            let (count, sum) = (histogram.count(), histogram.total().as_nanos() as f64 / 1e9);
            writeln!(out, "{name}_bucket{{{path},le=\"+Inf\"}} {count}")?;
            writeln!(out, "{name}_sum{{{path}}} {sum}")?;
            writeln!(out, "{name}_count{{{path}}} {count}")?;
        }
        Ok(())
    }
}

fn write_header(out: &mut String, name: &str, kind: &str, help: &str) -> fmt::Result {
    writeln!(out, "# HELP {name} {help}\n# TYPE {name} {kind}")
}

/// The format has no escape for a terminal's controls but the newline, so the others are spelt out.
fn label(path: &str) -> String {
    let escape = |line| {
        let printable = OneLine::new(line).to_string();
        printable.replace('\\', r"\\").replace('"', r#"\""#)
    };
    let lines: Vec<_> = path.split('\n').map(escape).collect();
    format!("path=\"{}\"", lines.join(r"\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_escaped_and_never_repeat() {
        let path = |path: &str| {
            let mut total = LivePath {
                path: path.into(),
                ..LivePath::default()
            };
            total.host.add(2048);
            total
        };
        let statistics = LiveStatistics {
            paths: ["a\"\\\n\0é", "\x1b", r"\u{1b}"].map(path).into(),
            ..LiveStatistics::default()
        };
        let text = statistics.to_prometheus();
        let counts: Vec<_> = text.lines().filter(|it| it.contains("_count")).collect();
        let expected = [
            r#"rocprof_region_host_seconds_count{path="\\u{1b}"} 2"#,
            r#"rocprof_region_host_seconds_count{path="a\"\\\n\\u{0}é"} 1"#,
        ];
        assert_eq!(counts, expected);
        assert!(text.contains(r#"{1b}",le="0.000001024"} 0"#), "{text}");
        assert!(text.contains(r#"{1b}",le="0.000002048"} 2"#), "{text}");
    }
}
