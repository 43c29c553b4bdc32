//! The slow path: every way of opening and closing a frame but the plainest.
//!
//! The collector mirrors the stack from what is written. A frame that meets a full buffer is
//! pushed all the same, and written, with its true start, before anything that happens inside it.
//! So the written frames are always the outermost ones, and a drop never changes a path.

use std::cell::{Cell, RefMut};

use rocprof_core::model::{Loss, RegionId};

use super::attachment::Attachment;
use super::writing::opening;
use crate::buffer::Priority;
use crate::common::limits::MAX_DEPTH;
use crate::common::record::Record;
use crate::marker::thread::{Frame, Tables, ThreadState};
use crate::marker::{Argument, Name, Site, SiteKind, Token};
use crate::os::clock::{Source, Ticks};

/// Set in the key of a frame that has a [`Detail`], which keeps the fast path from closing it.
const DETAILED: u64 = 1 << 63;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Role {
    #[default]
    Region,
    /// The thread is in a region that a task or another thread owns.
    Visit,
    /// Hides the frames outside it.
    Barrier,
}

/// What a plain frame can do without.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Detail {
    pub(super) role: Role,
    pub(super) id: RegionId,
    /// Kept while the frame is unwritten.
    pub(super) start: Ticks,
    /// It is open though the region that it was opened in has ended.
    is_orphan: bool,
}

pub(super) struct Frames<'a> {
    thread: &'static ThreadState,
    tables: RefMut<'static, Tables>,
    pub(super) attachment: &'a mut Attachment,
}

impl<'a> Frames<'a> {
    #[inline]
    pub(super) fn new(attachment: &'a mut Attachment) -> Option<Self> {
        let thread = ThreadState::current();
        Some(Self {
            thread,
            tables: thread.tables.try_borrow_mut().ok()?,
            attachment,
        })
    }

    #[inline]
    pub(super) fn clock(&self) -> Source {
        self.attachment.profile.clock
    }

    pub(super) fn lose(&self, loss: Loss, count: usize) {
        self.attachment.buffer.count_loss(loss, count);
    }

    pub(super) fn depth(&self) -> usize {
        self.thread.stack.depth()
    }

    /// The name and the detail, stored or implied, of the frame at `index`.
    pub(super) fn describe(&self, index: usize) -> Option<(Name<'_>, Detail)> {
        let frame = self.thread.stack.get(index)?;
        let detail = if frame.key & DETAILED == 0 {
            Detail {
                id: self.own_id(frame.key),
                ..Detail::default()
            }
        } else {
            *self.attachment.details.get(index)?
        };
        let name = match frame.site {
            Some(site) => Name::Site(site),
            None => Name::Text(self.tables.names.get(index)),
        };
        Some((name, detail))
    }

    #[inline]
    pub(super) fn open_region(
        &mut self,
        name: Name<'_>,
        arguments: &[Argument<'_>],
    ) -> Option<Token> {
        self.open(Role::Region, name, None, arguments)
            .map(|(token, _)| token)
    }

    pub(super) fn enter(&mut self, name: Name<'_>, region: RegionId) -> Option<(Token, Ticks)> {
        self.open(Role::Visit, name, Some(region), &[])
    }

    pub(super) fn barrier(&mut self) -> Option<Token> {
        self.open(Role::Barrier, Name::Text(""), None, &[])
            .map(|(token, _)| token)
    }

    #[inline]
    fn open(
        &mut self,
        role: Role,
        name: Name<'_>,
        id: Option<RegionId>,
        arguments: &[Argument<'_>],
    ) -> Option<(Token, Ticks)> {
        if self.depth() == MAX_DEPTH {
            // The innermost is closed early, so that what is launched now still gets the right name.
            self.remove(MAX_DEPTH - 1, true, self.clock().now());
            self.lose(Loss::TooDeep, 1);
        }
        let token = self.thread.stack.next_serial();
        let id = id.unwrap_or(self.own_id(token.get()));
        let (site, text) = self.prepare(name);

        let start = Cell::new(Ticks::default());
        let is_written = self.write_inside(Priority::Marker, arguments, text, |ticks| {
            start.set(ticks);
            opening(role, site, id, ticks)
        });
        if !is_written {
            start.set(self.clock().now());
            self.attachment.unwritten += 1;
            self.lose(Loss::Arguments, arguments.len());
        }

        // The fast path counts on from the last serial that the collector saw, and reads the counter.
        let is_fast = is_written
            && role == Role::Region
            && self.clock() == Source::Counter
            && !self.attachment.forwarder.is_on();
        if role != Role::Barrier {
            self.attachment.forwarder.open(self.depth(), name);
        }
        self.thread
            .allow_fast_path(is_fast.then(|| self.attachment.epoch()));
        let is_named = site.is_some() || self.tables.names.set(self.thread.stack.depth(), text);
        if !is_named && !is_written {
            self.lose(Loss::CutTexts, 1);
        }
        self.thread.stack.push(site, token)?;
        if !is_fast {
            let detail = Detail {
                role,
                id,
                start: start.get(),
                is_orphan: false,
            };
            self.set_detail(self.depth() - 1, detail);
        }
        Some((token, start.get()))
    }

    /// Opens a region that is written only if something is recorded inside it, or it is closed.
    pub(super) fn open_unwritten(&mut self, site: &'static Site, start: Ticks) -> Option<Token> {
        self.prepare(Name::Site(site));
        // The fast path would write inside it.
        self.thread.allow_fast_path(None);
        let stack = &self.thread.stack;
        let token = stack.push(Some(site), stack.next_serial())?;
        self.attachment.unwritten += 1;
        let detail = Detail {
            id: self.own_id(token.get()),
            start,
            ..Detail::default()
        };
        self.set_detail(self.depth() - 1, detail);
        Some(token)
    }

    /// Forgets the innermost frame, which is unwritten, and counts no loss.
    pub(super) fn discard_unwritten(&mut self) {
        self.attachment.unwritten -= 1;
        self.thread.stack.remove(self.depth() - 1);
    }

    pub(super) fn mark(&mut self, name: Name<'_>, arguments: &[Argument<'_>]) {
        self.attachment.forwarder.mark(name);
        let (site, text) = self.prepare(name);
        let record = |ticks| Record::Mark { site, ticks };
        if !self.write_inside(Priority::Marker, arguments, text, record) {
            self.lose(Loss::Marks, 1);
        }
    }

    pub(super) fn plot(&mut self, name: Name<'_>, value: f64) {
        let (site, text) = self.prepare(name);
        let record = |ticks| Record::Plot { site, value, ticks };
        if !self.write_inside(Priority::Marker, &[], text, record) {
            self.lose(Loss::Marks, 1);
        }
    }

    /// Returns the task's id, and whether its begin was written.
    pub(super) fn begin_task(
        &mut self,
        name: Name<'_>,
        arguments: &[Argument<'_>],
    ) -> (RegionId, bool) {
        let serial = self.thread.stack.next_serial().get();
        self.thread.allow_fast_path(None);
        let (site, text) = self.prepare(name);
        let record = |ticks| Record::TaskBegin {
            site,
            serial,
            ticks,
        };
        let is_written = self.write_inside(Priority::Marker, arguments, text, record);
        if !is_written {
            self.lose(Loss::Regions, 1);
        }
        (self.own_id(serial), is_written)
    }

    pub(super) fn close(&mut self, token: Token, ticks: Ticks) {
        let stack = &self.thread.stack;
        let has_token = |&index: &usize| {
            stack
                .get(index)
                .is_some_and(|f| f.key & !DETAILED == token.get())
        };
        let Some(index) = (0..self.depth()).rfind(has_token) else {
            return;
        };
        self.write_backlog(Priority::Marker);

        if index + 1 < self.depth() && self.ends_all_inside(index) {
            let is_function = self.is_region(index);
            for inner in (index + 1..self.depth()).rev() {
                if !(is_function && self.is_range(inner)) {
                    self.remove(inner, self.is_region(inner), ticks);
                }
            }
        }
        self.remove(index, false, ticks);
        if index < self.depth() {
            self.adopt_orphans(index, ticks);
        }
    }

    fn is_region(&self, index: usize) -> bool {
        (self.describe(index)).is_some_and(|(_, detail)| detail.role == Role::Region)
    }

    /// Whether another library pushed it. It may pop it in another function, so it is no leak.
    fn is_range(&self, index: usize) -> bool {
        let frame = self.thread.stack.get(index);
        frame.is_some_and(|frame| self.attachment.ranges.contains(frame.key & !DETAILED))
    }

    /// A guard can outlive a scope, as in `phase = scope!(..)`, but not a function, poll or context.
    fn ends_all_inside(&self, index: usize) -> bool {
        self.describe(index).is_some_and(|(name, detail)| {
            let is_function = matches!(name, Name::Site(site) if site.kind != SiteKind::Plain);
            is_function || detail.role != Role::Region
        })
    }

    /// Marks the frames from `first` on as orphans. An older orphan of the same name is taken to
    /// have leaked, or a leak in a loop would fill the stack.
    #[cold]
    fn adopt_orphans(&mut self, mut first: usize, ticks: Ticks) {
        for older in (0..first).rev() {
            let Some((
                name,
                Detail {
                    is_orphan: true, ..
                },
            )) = self.describe(older)
            else {
                continue;
            };
            let has_same_name =
                |index| self.describe(index).is_some_and(|(other, _)| other == name);
            if (first..self.depth()).any(has_same_name) && !self.is_range(older) {
                self.remove(older, true, ticks);
                first -= 1;
            }
        }
        for index in first..self.depth() {
            if let Some((
                _,
                detail @ Detail {
                    role: Role::Region, ..
                },
            )) = self.describe(index)
            {
                self.set_detail(
                    index,
                    Detail {
                        is_orphan: true,
                        ..detail
                    },
                );
            }
        }
    }

    fn remove(&mut self, index: usize, is_abandoned: bool, ticks: Ticks) {
        let Some((_, Detail { role, .. })) = self.describe(index) else {
            return;
        };
        let (depth, written) = (self.depth(), self.depth() - self.attachment.unwritten);
        if index >= written {
            self.attachment.unwritten -= 1;
            match role {
                Role::Region => self.lose(Loss::Regions, 1),
                Role::Visit => self.lose(Loss::Visits, 1),
                Role::Barrier => {}
            }
        } else if index + 1 == written && !is_abandoned {
            self.attachment.buffer.end(ticks);
        } else {
            self.attachment
                .buffer
                .remove(written - index - 1, is_abandoned, ticks);
        }

        self.attachment.forwarder.close(index);
        self.thread.stack.remove(index);
        let details = &mut self.attachment.details;
        details.truncate(depth);
        if index < details.len() {
            details.remove(index);
        }
        self.tables.names.remove(index, depth);
    }

    fn set_detail(&mut self, index: usize, detail: Detail) {
        let Some(frame) = self.thread.stack.get(index) else {
            return;
        };
        self.thread.stack.set(
            index,
            Frame {
                key: frame.key | DETAILED,
                ..frame
            },
        );
        let details = &mut self.attachment.details;
        if details.len() <= index {
            details.resize_with(index + 1, Detail::default);
        }
        details[index] = detail;
    }

    fn own_id(&self, serial: u64) -> RegionId {
        RegionId {
            thread: self.attachment.number,
            serial,
        }
    }
}
