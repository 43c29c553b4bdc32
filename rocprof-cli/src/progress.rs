use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use rocprof_profile::Profile;

const STEPS: u64 = 1000;
/// Quick work shows no bar.
const DELAY: Duration = Duration::from_millis(300);

/// Runs `query`, with a progress bar if standard error is a terminal.
pub(crate) fn watch<T>(profile: Profile, query: impl FnOnce(&Profile) -> T) -> T {
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%, {eta} left");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = Arc::new(ProgressBar::new(STEPS).with_style(style));
    let shown = Arc::clone(&bar);
    let result = query(&profile.with_progress(move |done| {
        if shown.elapsed() > DELAY {
            shown.set_position((done * STEPS as f64) as u64);
        }
    }));
    if bar.position() > 0 {
        bar.finish_and_clear();
    }
    result
}
