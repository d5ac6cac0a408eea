//! Copying bytes between the caller's stdio and a box's pipes or terminal.
//!
//! A box never holds the caller's own descriptors: a process left in it could read later
//! keystrokes, or keep the caller's pipe open. The box's side of each copy is non-blocking.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::PollFlags;
use rustix::io::Errno;

use super::spawn;

const CHUNK: usize = 64 << 10;

/// The most that a pipe or terminal holds. Output beyond it was written after the command ended.
const BACKLOG: usize = 1 << 20;

/// Copies input into the box until either side ends or `done` is readable.
pub fn input(from: BorrowedFd<'_>, to: OwnedFd, done: BorrowedFd<'_>) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK];
    loop {
        let watched = [(done, PollFlags::IN), (to.as_fd(), PollFlags::empty()), (from, PollFlags::IN)];
        let [false, false, _] = spawn::wait_for(watched, None)? else { return Ok(()) };
        let mut rest = match rustix::io::read(from, &mut buffer[..]) {
            Ok(length @ 1..) => &buffer[..length],
            Err(Errno::AGAIN | Errno::INTR) => continue,
            // A background job that reads its terminal gets an error; that ends the input too.
            Ok(_) | Err(_) => return Ok(()),
        };
        while !rest.is_empty() {
            match rustix::io::write(&to, rest) {
                Ok(written) => rest = &rest[written..],
                Err(Errno::AGAIN) => {
                    let [false, _] =
                        spawn::wait_for([(done, PollFlags::IN), (to.as_fd(), PollFlags::OUT)], None)?
                    else {
                        return Ok(());
                    };
                }
                Err(_) => return Ok(()),
            }
        }
    }
}

/// Hands the box's output to `sink` until it ends, or until `done` is readable and the backlog is
/// through. Returns the stream if something in the box can still write to it.
pub fn output(
    from: OwnedFd,
    done: BorrowedFd<'_>,
    mut sink: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<Option<OwnedFd>> {
    let mut buffer = vec![0; CHUNK];
    let mut allowance = BACKLOG;
    loop {
        let [finishing, _] = spawn::readable([done, from.as_fd()], None)?;
        let length = match rustix::io::read(&from, &mut buffer[..]) {
            Ok(length @ 1..) => length,
            Err(Errno::AGAIN) if finishing => return Ok(Some(from)),
            Err(Errno::AGAIN | Errno::INTR) => continue,
            // A terminal ends with `EIO`.
            Ok(_) | Err(_) => return Ok(None),
        };
        match sink(&buffer[..length]) {
            // Closing our end passes the broken pipe on to the command.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(None),
            other => other?,
        }
        if finishing {
            allowance = allowance.saturating_sub(length);
            if allowance == 0 {
                return Ok(Some(from));
            }
        }
    }
}

/// Writes all of `bytes`, also to a descriptor that someone has made non-blocking.
pub fn write_all(to: BorrowedFd<'_>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(to, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN | Errno::INTR) => drop(spawn::wait_for([(to, PollFlags::OUT)], None)?),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
