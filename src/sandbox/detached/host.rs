//! The keeper's side of a detached command.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::{io, thread};

use anyhow::Result;
use rustix::termios::{self, Winsize};

use super::log::Log;
use super::{Order, SOCKET};
use crate::sandbox::client::Session;
use crate::sandbox::wire::Channel;
use crate::sandbox::{Exit, Instance, instance, relay, spawn};
use crate::store::{Lock, files};

/// Runs the command that the booting command orders on `boot`, if it orders one.
pub fn host(instance: &Instance, boot: &Channel, init: &OwnedFd) -> Result<()> {
    let Some((order, _)) = boot.receive::<Order>()? else { return Ok(()) };
    let _lock = Lock::wait(&instance.command_lock())?;
    let code = run(instance, boot, &order);
    // The box is gone before the lock is free, so whoever waits finds it so.
    let ended = if order.keep && code.is_ok() { Ok(()) } else { instance::kill(init) };
    files::write_json(&instance.exit_file(), &code?).and(ended)
}

fn run(instance: &Instance, boot: &Channel, order: &Order) -> Result<u8> {
    let mut log = Log::create(instance)?;
    let callers = instance.at_socket(SOCKET, |path| UnixListener::bind(path))?;
    let session = Session::open(instance)?;
    let master = session.open_terminal()?;
    termios::tcsetwinsize(&master, Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 })?;
    session.run(&order.command, &[])?;
    boot.send(&(), &[])?;

    let ((done, finish), output) = (io::pipe()?, master.try_clone()?);
    let (exit, still_open) = thread::scope(|scope| {
        let logging = scope.spawn(|| relay::output(output, done.as_fd(), |bytes| log.append(bytes)));
        let exit = supervise(&session, &callers, &master);
        drop(finish);
        (exit, crate::joined(logging))
    });
    session.leave(still_open?.as_slice());
    let exit = exit?;
    if let Some(complaint) = exit.complaint(&order.command) {
        log.append(format!("dabs: {complaint}\r\n").as_bytes())?;
    }
    Ok(exit.code())
}

fn supervise(session: &Session, callers: &UnixListener, master: &OwnedFd) -> Result<Exit> {
    loop {
        let [told, called] = spawn::readable([session.as_fd(), callers.as_fd()], None)?;
        if called && let Ok((caller, _)) = callers.accept() {
            // A caller that has left already needs no answer.
            let _ = Channel::new(caller).send(&(), &[master.as_fd()]);
        }
        if told {
            match session.next_event()? {
                Some(exit) => return Ok(exit),
                // No shell stands behind the command to resume it after a Ctrl-Z.
                None => session.signal(nix::sys::signal::Signal::SIGCONT),
            }
        }
    }
}
