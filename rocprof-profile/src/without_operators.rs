//! Hides a framework's operators and modules, of which a step has thousands, from the analyses
//! that are about the program's own regions.

use std::sync::Arc;

use rocprof_core::model::{Attribution, Event, Launch};
use rocprof_core::{Error, Sink};

/// Passes `event` on as if no operator or module had been recorded.
///
/// What happened in one gets the path of the program's region around it. Region ids do not change.
#[inline(always)]
pub fn without_operators(event: Event<'_>, sink: &mut impl Sink) -> Result<(), Error> {
    let region = match event {
        Event::Begin(region) | Event::End(region) if region.path.has_operators() => {
            return rewrite(event, sink);
        }
        Event::Enter(visit) | Event::Leave(visit) => Some(&visit.region),
        Event::Launch(launch) | Event::Unfinished(launch) => launch.region.as_ref(),
        Event::Dispatch(dispatch) => dispatch.region(),
        Event::Transfer(transfer) => transfer.region(),
        Event::Call(call) => call.region.as_ref(),
        Event::Allocation(allocation) => allocation.call.region.as_ref(),
        Event::Mark(mark) => mark.region.as_ref(),
        _ => None,
    };
    match region.is_some_and(|region| region.path.has_operators()) {
        true => rewrite(event, sink),
        false => sink.event(event),
    }
}

/// A sink that gets its events [`without_operators`].
#[derive(Debug)]
pub struct WithoutOperators<S>(pub S);

impl<S: Sink> Sink for WithoutOperators<S> {
    #[inline]
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        without_operators(event, &mut self.0)
    }
}

#[inline(never)]
fn rewrite(event: Event<'_>, sink: &mut dyn Sink) -> Result<(), Error> {
    match event {
        Event::Begin(region) | Event::End(region) if !region.path.site.kind.is_framework() => {
            let region = changed(region, |it| {
                let path = it.path.without_operators().cloned();
                it.path = path.unwrap_or_else(|| Arc::clone(&it.path));
            });
            sink.event(match event {
                Event::Begin(_) => Event::Begin(&region),
                _ => Event::End(&region),
            })
        }
        Event::Enter(visit) | Event::Leave(visit)
            if !visit.region.path.site.kind.is_framework() =>
        {
            let visit = changed(visit, |it| {
                it.region = outer(&it.region).unwrap_or_else(|| it.region.clone());
            });
            sink.event(match event {
                Event::Enter(_) => Event::Enter(&visit),
                _ => Event::Leave(&visit),
            })
        }
        Event::Launch(launch) => sink.event(Event::Launch(&moved(launch))),
        Event::Unfinished(launch) => sink.event(Event::Unfinished(&moved(launch))),
        Event::Dispatch(dispatch) => sink.event(Event::Dispatch(&changed(dispatch, |it| {
            it.launch = it.launch.as_ref().map(moved);
        }))),
        Event::Transfer(transfer) => sink.event(Event::Transfer(&changed(transfer, |it| {
            it.launch = it.launch.as_ref().map(moved);
        }))),
        Event::Call(call) => sink.event(Event::Call(&changed(call, |it| move_out(&mut it.region)))),
        Event::Mark(mark) => sink.event(Event::Mark(&changed(mark, |it| move_out(&mut it.region)))),
        Event::Allocation(allocation) => {
            let allocation = changed(allocation, |it| move_out(&mut it.call.region));
            sink.event(Event::Allocation(&allocation))
        }
        // The framework's own regions, and visits to them.
        _ => Ok(()),
    }
}

fn changed<T: Clone>(original: &T, change: impl FnOnce(&mut T)) -> T {
    let mut copy = original.clone();
    change(&mut copy);
    copy
}

fn outer(region: &Attribution) -> Option<Attribution> {
    let path = region.path.without_operators()?;
    Some(Attribution::new(region.id, Arc::clone(path)))
}

fn move_out(region: &mut Option<Attribution>) {
    *region = region.as_ref().and_then(outer);
}

fn moved(launch: &Arc<Launch>) -> Arc<Launch> {
    Arc::new(changed(&**launch, |it| move_out(&mut it.region)))
}
