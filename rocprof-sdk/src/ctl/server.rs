//! Listens for `rocprof-rs ctl`.
//!
//! The collector only looks whether a client waits. Clients are served by a thread that lives as
//! long as there are any, so that nothing they do can hold up the recording.

use std::io::{self, ErrorKind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{mem, process, thread};

use rocprof_sdk_sys::guard;

use super::{Answer, Verb, socket_prefix};
use crate::common::lock;
use crate::os::{self, Socket, clock};

/// The pause between rounds. It bounds what a flood of clients costs.
const ROUND: Duration = Duration::from_millis(10);
/// Each takes one of the process's descriptors.
const MAX_CLIENTS: usize = 8;
/// How many connections a round takes, those that it refuses included.
const MAX_ARRIVALS: usize = 64;
/// After how many rounds without progress a client is dropped, and after how many if others wait.
const MAX_IDLE_ROUNDS: u32 = 500;
const MAX_IDLE_ROUNDS_IN_A_CROWD: u32 = 5;
const MAX_REQUEST_LEN: usize = 32;

#[derive(Debug)]
pub(crate) struct Server {
    listener: Mutex<Listener>,
    execute: fn(Verb) -> Answer,
    has_thread: AtomicBool,
}

#[derive(Debug)]
enum Listener {
    Open(Socket),
    /// It could not be opened, and that will be tried again.
    Missing,
    Closed,
}

impl Server {
    pub(crate) fn new(execute: fn(Verb) -> Answer) -> Self {
        Self {
            listener: Mutex::new(listen()),
            execute,
            has_thread: AtomicBool::new(false),
        }
    }

    /// Starts the thread if a client waits. It listens anew if the program has closed the socket.
    pub(crate) fn poll(self: &Arc<Self>) {
        if self.has_thread() || !self.has_arrival() {
            return;
        }
        self.has_thread.store(true, Release);
        let server = Arc::clone(self);
        let serve = move || {
            guard::run(|| server.serve());
            server.has_thread.store(false, Release);
        };
        if os::spawn(c"rocprof-ctl", serve).is_err() {
            self.has_thread.store(false, Release);
        }
    }

    pub(crate) fn has_thread(&self) -> bool {
        self.has_thread.load(Acquire)
    }

    /// Stops listening. The clients that were accepted still get their answers.
    pub(crate) fn close(&self) {
        let listener = mem::replace(&mut *lock(&self.listener), Listener::Closed);
        if let Listener::Open(socket) = listener {
            socket.shut_down();
        }
    }

    /// Closes a forked child's copy of the socket, which would keep the name after the parent died.
    pub(crate) fn close_after_fork(&self) {
        if let Ok(mut listener) = self.listener.try_lock() {
            *listener = Listener::Closed;
        }
    }

    fn has_arrival(&self) -> bool {
        let mut listener = lock(&self.listener);
        let has_arrival = match &mut *listener {
            Listener::Open(socket) => socket.is_readable().ok(),
            Listener::Missing => None,
            Listener::Closed => Some(false),
        };
        if has_arrival.is_none() {
            *listener = listen();
        }
        has_arrival == Some(true)
    }

    fn accept(&self) -> Option<Socket> {
        match &mut *lock(&self.listener) {
            Listener::Open(socket) => socket.accept().ok(),
            Listener::Missing | Listener::Closed => None,
        }
    }

    fn serve(&self) {
        let mut clients = Vec::new();
        loop {
            let mut arrivals = 0;
            while arrivals < MAX_ARRIVALS
                && clients.len() < MAX_CLIENTS
                && let Some(mut socket) = self.accept()
            {
                arrivals += 1;
                match socket.is_from_this_user_or_root() {
                    true => clients.push(Client::new(socket)),
                    false => socket.shut_down(),
                }
            }
            let patience = match clients.len() == MAX_CLIENTS && self.has_arrival() {
                true => MAX_IDLE_ROUNDS_IN_A_CROWD,
                false => MAX_IDLE_ROUNDS,
            };
            let is_done = |client: &mut Client| match client.advance(self.execute) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    client.idle_rounds += 1;
                    client.idle_rounds > patience
                }
                _ => true,
            };
            (clients.extract_if(.., is_done)).for_each(|client| client.socket.shut_down());
            if clients.is_empty() && !(arrivals > 0 && self.has_arrival()) {
                return;
            }
            thread::sleep(ROUND);
        }
    }
}

/// The time makes a name that nobody can have taken beforehand, and that sorts after older ones.
fn listen() -> Listener {
    let (prefix, time) = (socket_prefix(process::id()), clock::boot_time().nanos());
    Socket::listen(&format!("{prefix}{time:016x}")).map_or(Listener::Missing, Listener::Open)
}

struct Client {
    socket: Socket,
    request: Vec<u8>,
    /// The answer, and how much of it has been sent.
    answer: Option<(Vec<u8>, usize)>,
    idle_rounds: u32,
}

impl Client {
    fn new(socket: Socket) -> Self {
        Self {
            socket,
            request: Vec::new(),
            answer: None,
            idle_rounds: 0,
        }
    }

    /// Goes on until the answer is sent, or the socket would block.
    fn advance(&mut self, execute: fn(Verb) -> Answer) -> io::Result<()> {
        let (answer, sent) = match &mut self.answer {
            Some(answer) => answer,
            None => {
                let unknown = || Answer::error("this program's rocprof does not know that request");
                let answer = self.read_request()?.map_or_else(unknown, execute);
                self.answer.insert((answer.into_bytes(), 0))
            }
        };
        while *sent < answer.len() {
            *sent += self.socket.send(&answer[*sent..])?;
            self.idle_rounds = 0;
        }
        Ok(())
    }

    fn read_request(&mut self) -> io::Result<Option<Verb>> {
        while !self.request.contains(&b'\n') && self.request.len() < MAX_REQUEST_LEN {
            let mut bytes = [0; MAX_REQUEST_LEN];
            match self.socket.receive(&mut bytes)? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                len => self.request.extend(&bytes[..len]),
            }
        }
        // A client that gave up has told its user that nothing was done.
        if self.socket.has_hung_up()? {
            return Err(ErrorKind::BrokenPipe.into());
        }
        Ok(self.request.strip_suffix(b"\n").and_then(Verb::named))
    }
}
