//! What an MPI call sent, received or took part in.

use super::Kind;
use crate::capture::ThreadWriter;
use crate::capture::decoder::{Decoded, Decoder};
use crate::capture::wire::{Coded, HotCursor, Malformed, Put, codes};
use crate::model::{Message, MessageKind, Stage};

codes!(MessageKind { Send = 0, Receive = 1, Probe = 2, Collective = 3, Put = 4, Get = 5, Read = 6, Write = 7 });
codes!(Stage { Whole = 0, Start = 1, Finish = 2 });

const STAGE_BITS: u32 = 2;

impl ThreadWriter<'_> {
    /// Adds a message to the innermost open region.
    pub fn message(&mut self, message: &Message) {
        let plus_one = |number: Option<u32>| number.map_or(0, |it| u64::from(it) + 1);
        self.encoder
            .record_with_deltas(Kind::Message, |out, previous| {
                out.short_number(message.kind.code() << STAGE_BITS | message.stage.code());
                out.delta(&mut previous.communicator, message.communicator.into());
                out.short_number(plus_one(message.peer));
                out.short_number(plus_one(message.tag));
                out.short_number(message.ranks.into());
                out.short_number(message.sequence);
                out.short_number(message.bytes);
            });
    }
}

impl Decoder<'_> {
    #[inline(never)]
    pub(super) fn message(&mut self, fields: &mut HotCursor<'_>) -> Decoded {
        let minus_one = |number: u64| {
            let number = number.checked_sub(1).map(u32::try_from);
            number.transpose().or(Err(Malformed))
        };
        let head = fields.number()?;
        let communicator = fields.delta(&mut self.previous.communicator)?;
        let (peer, tag) = (minus_one(fields.number()?)?, minus_one(fields.number()?)?);
        let (ranks, sequence, bytes) = (fields.narrow()?, fields.number()?, fields.number()?);
        let kind = self.unknown.decode(head >> STAGE_BITS);
        let stage = self.unknown.decode(head % (1 << STAGE_BITS));
        if let Some((kind, stage)) = kind.zip(stage) {
            self.threads.add_message(Message {
                kind,
                stage,
                communicator: communicator.try_into().or(Err(Malformed))?,
                peer,
                tag,
                ranks,
                sequence,
                bytes,
            })?;
        }
        Ok(())
    }
}
