//! Calls that poll, such as `MPI_Test`, which a program can make ten million times a second.
//!
//! Polls that follow closely on one another are a *run*, and the thread is waiting throughout it. A
//! run is one region, if it finds something or lasts long. The other polls are only counted.
//!
//! Nothing says that a poll is its run's last. So the region stays open until the thread next
//! records anything, and is then closed as of that poll's end.

use std::ptr;

use rocprof_core::model::Message;
use smallvec::SmallVec;

use super::frames::Frames;
use super::{active, with_frames, with_polling_frames};
use crate::buffer::Priority;
use crate::marker::{Argument, Name, Site, SiteKind, SiteName, Token};
use crate::os::clock::{self, Ticks};

/// A longer gap between two polls is taken for work.
const CLOSE_MICROS: i64 = 2;
/// A run that finds nothing is a region only if it polls for this long.
const LONG_MICROS: i64 = 100;

static COUNT: Site = Site::new(SiteName::Given(Message::POLLS), SiteKind::Plain, "", 0);

#[derive(Debug, Default)]
pub(super) struct Polls {
    run: Option<Run>,
    /// For each function, the polls that no region stands for.
    counts: SmallVec<[(&'static Site, u64); 8]>,
}

#[derive(Clone, Copy, Debug)]
struct Run {
    site: &'static Site,
    token: Token,
    /// When its latest poll began, or if that has returned, when it ended.
    latest: Ticks,
    /// Its time in polls and short gaps, less that in long ones. A run survives a gap of no more,
    /// as the thread may only have been preempted.
    credit: i64,
    is_in_poll: bool,
}

/// Call it before a poll. False if the poll is not recorded.
pub(crate) fn begin_poll(site: &'static Site) -> bool {
    let begin = |frames: &mut Frames<'_>| {
        let (now, micro) = (
            frames.clock().now(),
            clock::ticks_in_a_microsecond(frames.clock()),
        );
        if let Some(run) = &mut frames.attachment.polls.run {
            let gap = now.since(run.latest);
            run.credit += if gap <= CLOSE_MICROS * micro {
                gap
            } else {
                -gap
            };
            if run.credit >= 0 {
                (run.latest, run.is_in_poll) = (now, true);
                return Some(());
            }
        }
        frames.end_idle_polling();
        frames.start_run(site, now)
    };
    with_polling_frames(active::recording_epoch(), begin)
        .flatten()
        .is_some()
}

/// Call it after a poll that is recorded. If that has found something, its region is now the
/// innermost, and the caller closes it with the token.
pub(crate) fn end_poll(site: &'static Site, has_found: bool) -> Option<Token> {
    with_polling_frames(active::running_epoch(), |frames| {
        let (clock, polls) = (frames.clock(), &mut frames.attachment.polls);
        let run = polls.run.as_mut().filter(|run| run.is_in_poll)?;
        if has_found {
            // The run's region stands for one poll, and must have the name of the one that finds.
            if !ptr::eq(run.site, site) {
                let run = *run;
                frames.end_run(run);
                frames.start_run(site, run.latest)?;
            }
            return frames.attachment.polls.run.take().map(|run| run.token);
        }
        let now = clock.now();
        let credit = run.credit + now.since(run.latest);
        (run.credit, run.latest, run.is_in_poll) = (credit, now, false);
        polls.add_one(site);
        // Written now, it shows where a rank was waiting if it never ends.
        if credit >= LONG_MICROS * clock::ticks_in_a_microsecond(clock) {
            frames.write_backlog(Priority::Marker);
        }
        None
    })?
}

/// Writes the counts of this thread's polls so far, as marks.
pub(crate) fn count_polls() {
    with_frames(active::recording_epoch(), |frames| {
        while let Some((site, count)) = frames.attachment.polls.counts.pop() {
            let (name, [call_key, count_key]) = (site.name.resolve(), Message::POLL_ARGUMENTS);
            let arguments = [
                Argument::new(call_key, &name),
                Argument::new(count_key, &count),
            ];
            if count > 0 {
                frames.mark(Name::Site(&COUNT), &arguments);
            }
        }
    });
}

impl Frames<'_> {
    /// Ends the thread's run of polls, unless the thread is inside one of them.
    #[inline]
    pub(super) fn end_idle_polling(&mut self) {
        if let Some(run) = self.attachment.polls.run.filter(|run| !run.is_in_poll) {
            self.end_run(run);
        }
    }

    fn start_run(&mut self, site: &'static Site, start: Ticks) -> Option<()> {
        self.attachment.polls.run = Some(Run {
            site,
            token: self.open_unwritten(site, start)?,
            latest: start,
            credit: 0,
            is_in_poll: true,
        });
        Some(())
    }

    /// Ends a run that has found nothing.
    fn end_run(&mut self, run: Run) {
        self.attachment.polls.run = None;
        if self.attachment.unwritten > 0 {
            return self.discard_unwritten();
        }
        self.attachment.polls.remove_one(run.site);
        self.close(run.token, run.latest);
    }
}

impl Polls {
    fn add_one(&mut self, site: &'static Site) {
        match self.count_of(site) {
            Some(count) => *count += 1,
            None => self.counts.push((site, 1)),
        }
    }

    fn remove_one(&mut self, site: &'static Site) {
        if let Some(count) = self.count_of(site) {
            *count = count.saturating_sub(1);
        }
    }

    fn count_of(&mut self, site: &'static Site) -> Option<&mut u64> {
        let found = self.counts.iter_mut().find(|it| ptr::eq(it.0, site));
        found.map(|(_, count)| count)
    }
}
