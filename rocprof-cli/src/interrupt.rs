use std::{io, thread};

use rocprof_profile::Export;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// On Ctrl-C, removes any partial output, which is hidden and may be huge, before exiting.
pub(crate) fn clean_up_on_signal() -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    thread::Builder::new().spawn(move || {
        if let Some(signal) = signals.forever().next() {
            Export::abandon_all(|| drop(emulate_default_handler(signal)));
        }
    })?;
    Ok(())
}
