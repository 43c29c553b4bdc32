use std::fmt;

/// Why part of a trace could not be decoded. The rest is still decoded.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Problem {
    /// A file could not be read, or is not what its name says.
    Unreadable(String),
    /// The trace format of this GPU is not supported. The text describes the GPU.
    UnknownArchitecture(String),
    /// The trace ends while waves are running, as it does when its buffer fills.
    CutShort,
    /// The hardware made packets faster than it could store them.
    PacketsLost,
    /// Waves ran in the code object of this id, which was not given.
    MissingCodeObject(u64),
    /// Waves ran at addresses where no code object is known to have been loaded.
    UnknownCode,
    /// Waves issued instructions that are not the ones in their code object.
    CodeDiffers,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreadable(reason) => f.write_str(reason),
            Self::UnknownArchitecture(found) => write!(
                f,
                "unknown architecture ({}): the decoder knows gfx9 to gfx12.0",
                found.escape_debug()
            ),
            Self::CutShort => f.write_str(
                "the trace ends while waves are running: its buffer was full, or tracing \
                 stopped. Use a larger buffer, or trace fewer SIMDs",
            ),
            Self::PacketsLost => f.write_str(
                "the hardware lost packets, so instructions are missing or misplaced. Trace \
                 fewer SIMDs or shader engines, or read counters less often",
            ),
            Self::MissingCodeObject(id) => write!(
                f,
                "code object {id} is missing, so the instructions that ran in it have no address"
            ),
            Self::UnknownCode => f.write_str(
                "some waves began before the trace, or outside every known code object, so \
                 their instructions have no address",
            ),
            Self::CodeDiffers => f.write_str(
                "some waves did not issue the instructions that their code object has: is it \
                 from the same build?",
            ),
        }
    }
}
