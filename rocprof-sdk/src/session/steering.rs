//! Carries out what `rocprof-rs ctl` asks of the running profile.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rocprof_core::text;

use super::lifecycle;
use super::profile::Session;
use crate::collector::Activity;
use crate::ctl::{Answer, EXPORT_VARIABLE, Field, Verb};
use crate::os::budget;
use crate::{Error, ErrorKind, options};

pub(super) fn execute(verb: Verb) -> Answer {
    match lifecycle::running() {
        Some(session) => answer(&session, verb).unwrap_or_else(Answer::error),
        None => Answer::error("the profile is just starting or ending"),
    }
}

fn answer(session: &Session, verb: Verb) -> Result<Answer, Error> {
    let mut answer = Answer::default();
    match verb {
        Verb::Status => {
            answer.add(Field::STATE, describe(session.gate.activity()));
            answer.add(Field::OUTPUT, bytes(session.path()));
            if session.is_flight_recorder {
                answer.add(Field::FLIGHT_RECORDER, "");
            }
            for (loss, count) in session.losses()?.iter() {
                let (count, what) = (text::count(count), loss.description());
                answer.add(Field::LOSS, format!("{count} {what}"));
            }
        }
        Verb::Pause | Verb::Resume => {
            session.set_paused(verb == Verb::Pause);
            answer.add(Field::STATE, describe(session.gate.activity()));
        }
        Verb::Save => {
            let message = "nothing was saved: the last save was less than save_interval ago";
            let too_soon = || Error::new(ErrorKind::Output, message);
            answer.add(
                Field::CAPTURE,
                bytes(&session.save()?.ok_or_else(too_soon)?),
            );
        }
        Verb::Finish => {
            for (path, _) in session.finish_from_outside()?.capture_files() {
                answer.add(Field::CAPTURE, bytes(path));
            }
            for path in session.exported() {
                answer.add(Field::EXPORT, bytes(&path));
            }
            if let Some(formats) = options::path_variable(EXPORT_VARIABLE) {
                answer.add(Field::UNWRITTEN_EXPORTS, bytes(&formats));
            }
        }
        Verb::Metrics if !budget::has_room_to_export() => {
            let message = "the process is too near its memory limit to report its metrics";
            return Err(Error::new(ErrorKind::Collector, message));
        }
        Verb::Metrics => answer.add(Field::METRICS, session.statistics()?.to_prometheus()),
    }
    Ok(answer)
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

fn describe(activity: Activity) -> String {
    match activity {
        Activity::Recording => "recording".into(),
        Activity::Paused => "paused".into(),
        Activity::Delayed(left) => {
            format!("delayed ({} left)", text::nanos(left.as_nanos() as f64))
        }
        Activity::OffSchedule(step) => format!("waiting (the schedule leaves out step {step})"),
        Activity::Expired => "stopped (its duration has passed)".into(),
        Activity::Finishing => "finishing".into(),
    }
}
