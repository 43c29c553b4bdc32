//! The profile that the SDK's callbacks report to.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU16};
use std::sync::{Arc, PoisonError, RwLock};

use super::{domains, submission};
use crate::common::feed::{Feed, Report};
use crate::options::{Domain, Options};
use crate::recorder;

/// Distinguishes a profile from the 65,534 before it. Work carries it from launch to completion.
pub(super) type ProfileNumber = u16;
/// Marks work that belongs to no profile.
pub(super) const NO_PROFILE: ProfileNumber = 0;

static PROFILE: RwLock<Option<Arc<Profile>>> = RwLock::new(None);
// Copies of what a launching thread needs, which must not take the lock.
static NUMBER: AtomicU16 = AtomicU16::new(NO_PROFILE);
static TRACES_CALLS: AtomicBool = AtomicBool::new(false);
static TRACES_COPIES: AtomicBool = AtomicBool::new(false);
static KEEPS_ARGUMENTS: AtomicBool = AtomicBool::new(false);
static HAS_UNATTRIBUTED: AtomicBool = AtomicBool::new(false);

#[derive(Debug)]
pub(super) struct Profile {
    number: ProfileNumber,
    pub(super) feed: Arc<Feed>,
}

impl Profile {
    pub(super) fn begin(options: &Options, feed: &Arc<Feed>) -> Arc<Self> {
        static LAST: AtomicU16 = AtomicU16::new(NO_PROFILE);
        let number = LAST.load(Relaxed) % ProfileNumber::MAX + 1;
        LAST.store(number, Relaxed);
        let feed = Arc::clone(feed);
        let profile = Arc::new(Self { number, feed });
        *PROFILE.write().unwrap_or_else(PoisonError::into_inner) = Some(Arc::clone(&profile));
        TRACES_CALLS.store(options.domains.iter().any(domains::is_api), Relaxed);
        TRACES_COPIES.store(options.domains.contains(&Domain::Copies), Relaxed);
        KEEPS_ARGUMENTS.store(options.call_arguments, Relaxed);
        HAS_UNATTRIBUTED.store(false, Relaxed);
        NUMBER.store(number, Relaxed);
        profile
    }

    pub(super) fn end(&self) {
        let mut current = PROFILE.write().unwrap_or_else(PoisonError::into_inner);
        if current.take_if(|it| it.number == self.number).is_some() {
            NUMBER.store(NO_PROFILE, Relaxed);
        }
    }
}

#[inline]
pub(super) fn number() -> ProfileNumber {
    NUMBER.load(Relaxed)
}

/// The profile that work launched now belongs to.
#[inline]
pub(super) fn recording() -> ProfileNumber {
    if recorder::is_recording() {
        number()
    } else {
        NO_PROFILE
    }
}

#[inline]
pub(super) fn traces_calls() -> bool {
    TRACES_CALLS.load(Relaxed)
}

pub(super) fn traces_copies() -> bool {
    TRACES_COPIES.load(Relaxed)
}

pub(super) fn keeps_arguments() -> bool {
    KEEPS_ARGUMENTS.load(Relaxed)
}

#[cold]
pub(super) fn warn_unattributed() {
    if !HAS_UNATTRIBUTED.swap(true, Relaxed) {
        report(Report::Notice(submission::why_unattributed().into()));
    }
}

/// Reports to the profile `number`, if it still runs.
pub(super) fn report_to(number: ProfileNumber, report: Report) {
    with_feed(number, |feed| feed.push(report));
}

pub(super) fn report(report: Report) {
    report_to(number(), report);
}

pub(super) fn with_feed(number: ProfileNumber, action: impl FnOnce(&Feed)) {
    let current = PROFILE.read().unwrap_or_else(PoisonError::into_inner);
    if let Some(profile) = current.as_ref().filter(|it| it.number == number) {
        action(&profile.feed);
    }
}
