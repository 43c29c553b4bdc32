//! How the slow path writes: within the limits, after any backlog, and waiting for room if asked to.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use rocprof_core::model::{Loss, RegionId};
use smallvec::SmallVec;

use super::active;
use super::frames::{Frames, Role};
use crate::buffer::Priority;
use crate::common::limits::{self, MAX_ARGUMENTS, MAX_TEXT_LEN};
use crate::common::record::{Enqueued, Launched, Record, WorkRecord};
use crate::journal::dictionary::Key;
use crate::marker::thread::site_stamp;
use crate::marker::{Argument, Name, Site, Value};
use crate::options::WhenFull;
use crate::os;
use crate::os::clock::Ticks;

const WAIT_STEP: Duration = Duration::from_micros(100);

impl Frames<'_> {
    /// Writes a record that depends on which frames are open.
    #[inline]
    pub(super) fn write_inside(
        &mut self,
        priority: Priority,
        arguments: &[Argument<'_>],
        text: &str,
        record: impl Fn(Ticks) -> Record,
    ) -> bool {
        self.write_backlog(priority) && self.write(priority, arguments, text, record)
    }

    /// Writes the frames that met a full buffer. False if some still do not fit.
    #[inline]
    pub(super) fn write_backlog(&mut self, priority: Priority) -> bool {
        self.attachment.unwritten == 0 || self.write_unwritten(priority)
    }

    #[inline(never)]
    fn write_unwritten(&mut self, priority: Priority) -> bool {
        while self.attachment.unwritten > 0 {
            let Some((name, detail)) = self.describe(self.depth() - self.attachment.unwritten)
            else {
                return false;
            };
            let (site, text) = name.split();
            let record = opening(detail.role, site, detail.id, detail.start);
            if !self.attachment.buffer.write(priority, &[], text, record) {
                return false;
            }
            self.attachment.unwritten -= 1;
        }
        true
    }

    /// Writes a record, timed once there is room for it. False if it was dropped.
    #[inline]
    pub(super) fn write(
        &self,
        priority: Priority,
        arguments: &[Argument<'_>],
        text: &str,
        record: impl Fn(Ticks) -> Record,
    ) -> bool {
        if arguments.len() > MAX_ARGUMENTS || !arguments.iter().all(Argument::is_within_limits) {
            return self.write_cut(priority, arguments, text, &record);
        }
        let timed = || record(self.clock().now());
        while !self
            .attachment
            .buffer
            .write(priority, arguments, text, timed())
        {
            if !self.wait_for_room() {
                return false;
            }
        }
        true
    }

    /// Writes a record that needs no time. False if it was dropped.
    #[inline(always)]
    pub(super) fn write_untimed(&self, priority: Priority, record: Record) -> bool {
        while !self.attachment.buffer.write(priority, &[], "", record) {
            if !self.wait_for_room() {
                return false;
            }
        }
        true
    }

    #[cold]
    fn write_cut<'a>(
        &self,
        priority: Priority,
        arguments: &[Argument<'a>],
        text: &str,
        record: &dyn Fn(Ticks) -> Record,
    ) -> bool {
        self.lose(
            Loss::Arguments,
            arguments.len().saturating_sub(MAX_ARGUMENTS),
        );
        let cut = |argument: &Argument<'a>| Argument {
            name: self.cut(argument.name),
            value: match argument.value {
                Value::Text(text) => Value::Text(self.cut(text)),
                number => number,
            },
        };
        let arguments: SmallVec<[_; MAX_ARGUMENTS]> =
            arguments.iter().take(MAX_ARGUMENTS).map(cut).collect();
        self.write(priority, &arguments, text, record)
    }

    /// Gives the collector some time, if the profile asked for waiting and is there to wait for.
    #[cold]
    fn wait_for_room(&self) -> bool {
        let profile = &self.attachment.profile;
        let waits = profile.when_full == WhenFull::Wait
            && profile.epoch == active::running_epoch()
            && self.attachment.buffer.has_reader();
        if waits {
            os::shielded(|| {
                profile.collector.wake();
                std::thread::sleep(WAIT_STEP);
            });
        }
        waits
    }

    /// Defines the vendor's ids in a record that is about to be written.
    #[inline]
    pub(super) fn define_ids(&self, record: &WorkRecord) {
        let Some(journal) = &self.attachment.profile.journal else {
            return;
        };
        match *record {
            WorkRecord::Launch(
                Launched {
                    kernel: Some(kernel),
                    ..
                },
                _,
            )
            | WorkRecord::Enqueue(Enqueued { kernel, .. }) => {
                journal.dictionary.define(Key::Kernel(kernel))
            }
            WorkRecord::Call(call) | WorkRecord::Allocation(call) => {
                journal.dictionary.define(Key::Operation(call.operation));
            }
            _ => {}
        }
    }

    /// Splits a name for writing: defines its site at its first use, or cuts its text to the limit.
    #[inline]
    pub(super) fn prepare<'t>(&self, name: Name<'t>) -> (Option<&'static Site>, &'t str) {
        let (site, text) = name.split();
        let stamp = site_stamp(self.attachment.epoch());
        if let Some(site) = site.filter(|site| site.stamp.load(Acquire) != stamp) {
            let journal = self.attachment.profile.journal.as_ref();
            journal.inspect(|journal| journal.dictionary.define_site(site));
            // Never back to an earlier profile's, in which another thread may still be.
            site.stamp.fetch_max(stamp, Release);
        }
        (site, self.cut(text))
    }

    #[inline]
    fn cut<'t>(&self, text: &'t str) -> &'t str {
        if text.len() > MAX_TEXT_LEN {
            self.lose(Loss::CutTexts, 1);
        }
        limits::cut(text, MAX_TEXT_LEN)
    }
}

/// The record that opens a frame.
#[inline]
pub(super) fn opening(
    role: Role,
    site: Option<&'static Site>,
    id: RegionId,
    ticks: Ticks,
) -> Record {
    match role {
        Role::Region => Record::Begin {
            site,
            serial: id.serial,
            ticks,
        },
        Role::Visit => Record::Enter { site, id, ticks },
        Role::Barrier => Record::Barrier,
    }
}
