//! A capture as lines of text, to compare whole.

use std::path::Path;

use rocprof_profile::model::{Argument, Attribution, Event};
use rocprof_profile::{Profile, View};

/// A line for each region, mark, plot point and kernel in order of time, and then for each loss.
#[track_caller]
pub fn outline(capture: impl AsRef<Path>) -> Vec<String> {
    let (mut timed, mut losses) = (Vec::new(), Vec::new());
    let mut sink = |event: Event<'_>| match event {
        Event::End(it) => timed.push((it.start, format!("{}{}", it.path, listed(&it.arguments)))),
        Event::Mark(it) => timed.push((
            it.time,
            format!("mark {}{}", it.site.name, listed(&it.arguments)),
        )),
        Event::Plot(it) => timed.push((it.time, format!("plot {} {}", it.site.name, it.value))),
        Event::Dispatch(it) => {
            let launch = it.launch.as_ref().expect("every kernel is attributed");
            let name = View::default().name_of(it).to_string();
            timed.push((
                launch.time,
                format!("kernel {name} in {}", path(&launch.region)),
            ));
        }
        Event::Conclusion(it) => losses.extend(
            it.losses
                .iter()
                .map(|(loss, count)| format!("{count} {loss:?}")),
        ),
        _ => {}
    };
    let profile = Profile::open([capture.as_ref()]).expect("a capture");
    profile.read(&mut sink).expect("a readable capture");
    timed.sort();
    timed
        .into_iter()
        .map(|(_, line)| line)
        .chain(losses)
        .collect()
}

fn listed(arguments: &[Argument]) -> String {
    arguments
        .iter()
        .map(|it| format!(" {}={}", it.name, it.value))
        .collect()
}

fn path(region: &Option<Attribution>) -> String {
    region
        .as_ref()
        .map_or("none".into(), |region| region.path.to_string())
}
