//! Running a command in a box as if it were the caller's own child.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::thread;

use anyhow::{Context, Result};
use nix::sys::signal::{self, SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;
use rustix::stdio::{stderr, stdin, stdout};

use super::client::{Exit, Session};
use super::terminal::Terminal;
use super::{Command, Instance, relay, spawn};

impl Instance {
    /// Runs `command` on the caller's stdio and signals: on a terminal of the box's own if the
    /// caller has one, and otherwise on pipes.
    pub fn run(&self, command: &Command) -> Result<Exit> {
        let signals = Signals::catch()?;
        let session = Session::open(self)?;
        let terminal = Terminal::is_ours().then(|| Terminal::take(self.escape_filter())).transpose()?;
        let master = terminal.as_ref().map(|_| session.open_terminal()).transpose()?;
        let screen = terminal.as_ref().zip(master.as_ref());

        let streams = Streams::open(screen)?;
        session.run(command, &streams.theirs.iter().map(AsFd::as_fd).collect::<Vec<_>>())?;
        drop(streams.theirs);

        let (done, finish) = io::pipe()?;
        let done = done.as_fd();
        let (exit, outputs) = thread::scope(|scope| {
            scope.spawn(move || relay::input(stdin(), streams.input, done));
            let (terminal, mut to_stdout) = (&terminal, self.writer_to(stdout()));
            let show = move |bytes: &[u8]| match terminal {
                Some(terminal) => terminal.show(bytes),
                None => to_stdout(bytes),
            };
            let output = scope.spawn(move || relay::output(streams.output, done, show));
            let errors = streams
                .errors
                .map(|errors| scope.spawn(move || relay::output(errors, done, self.writer_to(stderr()))));
            let exit = supervise(&session, &signals, screen);
            drop(finish);
            let outputs = errors.into_iter().chain([output]).filter_map(|thread| thread.join().ok());
            (exit, outputs.collect::<io::Result<Vec<_>>>())
        });
        let still_open: Vec<_> =
            outputs.context("cannot pass on the command's output")?.into_iter().flatten().collect();
        session.leave(&still_open);
        exit
    }

    /// Passes the box's output on to `stream`: filtered if that is a terminal, and otherwise as it is.
    fn writer_to(&self, stream: BorrowedFd<'static>) -> impl FnMut(&[u8]) -> io::Result<()> + use<> {
        let mut filter = rustix::termios::isatty(stream).then(|| self.escape_filter());
        move |bytes| match &mut filter {
            Some(filter) => relay::write_all(stream, &filter.pass(bytes)),
            None => relay::write_all(stream, bytes),
        }
    }

    /// Runs `command` with no input, and hands its stdout and stderr to `sink`.
    pub fn run_aside(
        &self,
        command: &Command,
        sink: impl FnMut(&[u8]) -> io::Result<()> + Send,
    ) -> Result<Exit> {
        let session = Session::open(self)?;
        let (nothing, (output, theirs), (done, finish)) = (pipe()?.0, pipe()?, pipe()?);
        rustix::io::ioctl_fionbio(&output, true)?;
        session.run(command, &[nothing.as_fd(), theirs.as_fd(), theirs.as_fd()])?;
        drop(theirs);
        let (exit, still_open) = thread::scope(|scope| {
            let relaying = scope.spawn(|| relay::output(output, done.as_fd(), sink));
            let exit = std::iter::repeat_with(|| session.next_event()).find_map(Result::transpose);
            drop(finish);
            (exit, crate::joined(relaying))
        });
        session.leave(still_open?.as_slice());
        exit.unwrap_or(Ok(Exit::BoxEnded))
    }
}

/// Our ends of the command's stdio, and the ends that go into the box.
struct Streams {
    input: OwnedFd,
    output: OwnedFd,
    /// Absent when the caller's stderr is its stdout: one stream keeps their order.
    errors: Option<OwnedFd>,
    theirs: Vec<OwnedFd>,
}

impl Streams {
    fn open(screen: Option<(&Terminal, &OwnedFd)>) -> Result<Self> {
        let mut streams = if let Some((terminal, master)) = screen {
            terminal.copy_settings(master)?;
            Terminal::copy_size(master)?;
            Self { input: master.try_clone()?, output: master.try_clone()?, errors: None, theirs: Vec::new() }
        } else {
            let ((their_input, input), (output, their_output)) = (pipe()?, pipe()?);
            Self { input, output, errors: None, theirs: vec![their_input, their_output] }
        };
        if !same_file(stdout(), stderr())? {
            let (errors, their_errors) = pipe()?;
            streams.errors = Some(errors);
            streams.theirs.push(their_errors);
        } else if let Some(their_output) = streams.theirs.last() {
            streams.theirs.push(their_output.try_clone()?);
        }
        for ours in [&streams.input, &streams.output].into_iter().chain(&streams.errors) {
            rustix::io::ioctl_fionbio(ours, true)?;
        }
        Ok(streams)
    }
}

fn pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))
}

fn same_file(a: BorrowedFd<'_>, b: BorrowedFd<'_>) -> io::Result<bool> {
    let (a, b) = (rustix::fs::fstat(a)?, rustix::fs::fstat(b)?);
    Ok((a.st_dev, a.st_ino) == (b.st_dev, b.st_ino))
}

fn supervise(session: &Session, signals: &Signals, screen: Option<(&Terminal, &OwnedFd)>) -> Result<Exit> {
    loop {
        let [told, _] = spawn::readable([session.as_fd(), signals.as_fd()], None)?;
        if told {
            match (session.next_event()?, screen) {
                (Some(exit), _) => return Ok(exit),
                (None, Some((terminal, master))) => {
                    terminal.restore()?;
                    suspend()?;
                    terminal.make_raw()?;
                    Terminal::copy_size(master)?;
                    session.signal(Signal::SIGCONT);
                }
                (None, None) => {}
            }
            continue;
        }
        match (signals.next()?, screen) {
            (Signal::SIGWINCH, Some((_, master))) => Terminal::copy_size(master)?,
            (Signal::SIGWINCH, None) => {}
            // An interactive shell ignores these, so passing them on would end nothing.
            (signal @ (Signal::SIGTERM | Signal::SIGHUP), Some(_)) => {
                return Ok(Exit::Code(128 + signal as u8));
            }
            (Signal::SIGTSTP, None) => {
                session.signal(Signal::SIGTSTP);
                suspend()?;
                session.signal(Signal::SIGCONT);
            }
            (signal, _) => session.signal(signal),
        }
    }
}

/// Stops the caller's job, `git` included, and returns when the shell resumes it.
fn suspend() -> Result<()> {
    let stop = SigSet::from(Signal::SIGTSTP);
    signal::kill(Pid::from_raw(0), Signal::SIGTSTP)?;
    stop.thread_unblock()?;
    Ok(stop.thread_block()?)
}

/// Takes the signals that are meant for the command, for as long as it lives.
pub(super) struct Signals {
    fd: SignalFd,
    before: SigSet,
}

impl Signals {
    pub fn catch() -> Result<Self> {
        use Signal::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGWINCH};
        let caught = SIGHUP | SIGINT | SIGQUIT | SIGTERM | SIGTSTP | SIGWINCH;
        // With `SIGTTIN` blocked, a background job is not stopped for input that it may never need.
        let before = (caught | SIGTTIN).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        Ok(Self { fd: SignalFd::with_flags(&caught, SfdFlags::SFD_CLOEXEC)?, before })
    }

    pub fn next(&self) -> Result<Signal> {
        let info = self.fd.read_signal()?.context("no signal is pending")?;
        Ok(i32::try_from(info.ssi_signo)?.try_into()?)
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        // Setting a mask that the kernel gave us cannot fail.
        let _ = self.before.thread_set_mask();
    }
}
