//! Takes the place of the session on a target that has no recorder.

mod control;

pub(crate) use self::control::Control;
use crate::options::Options;
use crate::{Error, ErrorKind};

pub(crate) fn start(_: Options) -> Result<Box<dyn Control>, Error> {
    let message = "rocprof records only on 64-bit Linux with glibc";
    Err(Error::new(ErrorKind::Unsupported, message))
}
