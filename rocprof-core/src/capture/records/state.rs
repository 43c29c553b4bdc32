//! Records about the profile as a whole: its process, losses and notices.

use std::sync::Arc;

use super::{GENERAL_TAG, Kind};
use crate::capture::Writer;
use crate::capture::decoder::{Decoded, Decoder};
use crate::capture::encoder::Encoder;
use crate::capture::wire::{Coded, Cursor, Malformed, Put};
use crate::model::{Loss, Losses, Membership, Process, Timestamp};

/// Lets a later reader work around this release's bugs, and an earlier reader name it.
const WRITER: &str = concat!("rocprof ", env!("CARGO_PKG_VERSION"));

impl Writer {
    /// Writes the total losses since the profile began, if they changed.
    pub fn losses(&mut self, losses: &Losses) {
        if self.losses != *losses {
            self.losses = losses.clone();
            self.write_losses();
        }
    }

    /// Writes a notice for the profile's readers, unless it was written before.
    pub fn notice(&mut self, notice: &str) {
        if !self.notices.iter().any(|known| known == notice) {
            self.encoder.record(Kind::Notice, |out| out.text(notice));
            self.notices.push(notice.to_owned());
        }
    }

    /// Has the next segment, and each after it, state the process's place in its MPI job.
    pub fn set_membership(&mut self, membership: Membership) {
        self.encoder.membership = Some(membership);
    }

    /// Whether the process is known to be a rank of an MPI job.
    pub fn has_membership(&self) -> bool {
        self.encoder.membership.is_some()
    }

    /// Records that a filter leaves out some GPU work.
    pub fn filtered(&mut self) {
        self.is_filtered = true;
        self.encoder.record(Kind::Filtered, |_| {});
    }

    /// Records that the process was alive at `time`, which dates open regions if it then dies.
    pub fn alive(&mut self, time: Timestamp) {
        self.encoder
            .record(Kind::Alive, |out| out.number(time.nanos()));
    }

    /// Repeats the notices, the filter and the losses in a new segment.
    pub(crate) fn restate_status(&mut self) {
        for notice in &self.notices {
            self.encoder.record(Kind::Notice, |out| out.text(notice));
        }
        if self.is_filtered {
            self.filtered();
        }
        self.write_losses();
    }

    fn write_losses(&mut self) {
        self.encoder.record(Kind::Losses, |out| {
            out.number(self.losses.iter().count() as u64);
            for (loss, count) in self.losses.iter() {
                out.number(loss as u64);
                out.number(count);
            }
        });
    }
}

impl Encoder {
    pub(crate) fn segment_header(&mut self, process: &Process, time: Timestamp) {
        let (segment, membership) = (self.segment, self.membership);
        self.record(Kind::Segment, |out| {
            out.number(segment);
            out.number(time.nanos());
            out.text(WRITER);
            out.number(process.start.nanos());
            out.number(process.start_unix_nanos);
            out.number(process.pid);
            out.number(process.parent_pid);
            out.optional(process.rank);
            out.text(&process.host);
            out.text(&process.gpu_backend);
            out.number(process.command.len() as u64);
            process.command.iter().for_each(|word| out.text(word));
            out.number(process.variables.len() as u64);
            for (name, value) in &process.variables {
                out.text(name);
                out.text(value);
            }
            if let Some(Membership { rank, size }) = membership {
                out.number(true);
                out.number(rank);
                out.number(size);
            }
        });
    }
}

/// The record that a segment starts with.
pub(crate) struct SegmentHeader<'a> {
    pub(crate) number: u64,
    pub(crate) time: Timestamp,
    pub(crate) writer: &'a str,
    /// As the process described itself when its profile began.
    pub(crate) process: Arc<Process>,
    pub(crate) membership: Option<Membership>,
    pub(crate) has_unknown_fields: bool,
}

impl Decoder<'_> {
    pub(crate) fn segment_header<'a>(
        &mut self,
        records: &mut Cursor<'a>,
    ) -> Result<SegmentHeader<'a>, Malformed> {
        let head = records.number()?;
        if head & 3 != GENERAL_TAG || Kind::from_code(head >> 2) != Some(Kind::Segment) {
            return Err(Malformed);
        }
        let mut fields: Cursor<'_> = Cursor::new(records.bytes()?);
        let text = |fields: &mut Cursor<'_>| fields.text().map(str::to_owned);
        let (number, time, writer) = (fields.number()?, fields.time()?, fields.text()?);
        let process = Process {
            start: fields.time()?,
            start_unix_nanos: fields.number()?,
            pid: fields.narrow()?,
            parent_pid: fields.narrow()?,
            rank: fields.optional()?,
            job_size: None,
            host: text(&mut fields)?,
            gpu_backend: text(&mut fields)?,
            command: self.catalog.command(fields.list(text)?),
            variables: fields.list(|fields| Ok((text(fields)?, text(fields)?)))?,
        };
        let process = self.catalog.processes.intern(process);
        let membership = match !fields.is_empty() && fields.flag()? {
            false => None,
            true => Some(Membership {
                rank: fields.narrow()?,
                size: fields.narrow()?,
            }),
        };
        Ok(SegmentHeader {
            number,
            time,
            writer,
            process,
            membership,
            has_unknown_fields: !fields.is_empty(),
        })
    }

    pub(super) fn misplaced_segment(&mut self, _: &mut Cursor<'_>) -> Decoded {
        Err(Malformed.into())
    }

    pub(super) fn losses(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        for _ in 0..fields.number()? {
            let (code, count) = (fields.number()?, fields.number()?);
            match Loss::ALL.iter().find(|&&loss| loss as u64 == code) {
                Some(&loss) => self.conclusion.losses[loss] = count,
                None => self.add_notice(&format!(
                    "data was lost for a reason that this release does not know (code {code})"
                )),
            }
        }
        Ok(())
    }

    pub(super) fn notice(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        self.add_notice(fields.text()?);
        Ok(())
    }

    pub(super) fn filtered(&mut self, _: &mut Cursor<'_>) -> Decoded {
        self.conclusion.is_filtered = true;
        Ok(())
    }

    pub(super) fn alive(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        self.extend_to(fields.time()?);
        Ok(())
    }
}
