//! The caller's terminal while a box has the use of it.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::AsFd;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};
use rustix::stdio::{stdin, stdout};
use rustix::termios::{self, OptionalActions, Termios};

use super::{EscapeFilter, relay};

/// Raw mode, and the screen modes that the box has switched. Dropping it puts both back.
pub struct Terminal {
    cooked: Termios,
    screen: Mutex<Screen>,
}

struct Screen {
    filter: EscapeFilter,
    parser: Parser<DefaultCharAccumulator>,
    modes: Modes,
}

impl Terminal {
    /// Whether stdin and stdout are a terminal, with this process in its foreground.
    pub fn is_ours() -> bool {
        termios::isatty(stdout()) && termios::tcgetpgrp(stdin()) == Ok(rustix::process::getpgrp())
    }

    pub fn take(filter: EscapeFilter) -> io::Result<Self> {
        let screen = Screen { filter, parser: Parser::default(), modes: Modes::default() };
        let terminal = Self { cooked: termios::tcgetattr(stdin())?, screen: Mutex::new(screen) };
        terminal.make_raw()?;
        Ok(terminal)
    }

    /// Gives a box's terminal the settings that the caller's had.
    pub fn copy_settings(&self, to: impl AsFd) -> io::Result<()> {
        Ok(termios::tcsetattr(to, OptionalActions::Now, &self.cooked)?)
    }

    pub fn copy_size(to: impl AsFd) -> io::Result<()> {
        Ok(termios::tcsetwinsize(to, termios::tcgetwinsize(stdout())?)?)
    }

    pub fn make_raw(&self) -> io::Result<()> {
        let mut raw = self.cooked.clone();
        raw.make_raw();
        Ok(termios::tcsetattr(stdin(), OptionalActions::Now, &raw)?)
    }

    pub fn show(&self, bytes: &[u8]) -> io::Result<()> {
        let Screen { filter, parser, modes } = &mut *self.screen();
        let bytes = filter.pass(bytes);
        bytes.iter().for_each(|&byte| parser.advance(modes, byte));
        relay::write_all(stdout(), &bytes)
    }

    /// Undoes what a program that was killed or suspended has left on.
    pub fn restore(&self) -> io::Result<()> {
        let undo = std::mem::take(&mut self.screen().modes).undo();
        relay::write_all(stdout(), undo.as_bytes())?;
        // Unread input may be the terminal's answer to the box, which the shell must not get.
        Ok(termios::tcsetattr(stdin(), OptionalActions::Flush, &self.cooked)?)
    }

    fn screen(&self) -> MutexGuard<'_, Screen> {
        self.screen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // It fails only on a terminal that has hung up.
        let _ = self.restore();
    }
}

/// The modes in which the screen now differs from a fresh one.
#[derive(Default)]
struct Modes {
    /// DEC private modes: the alternate screen, mouse reports, a hidden cursor and so on.
    switched: BTreeSet<u16>,
    styled: bool,
    /// How many sets of keyboard flags have been pushed.
    keyboards: u16,
}

impl Modes {
    /// Line wrap and the cursor.
    const NORMALLY_ON: [u16; 2] = [7, 25];

    fn undo(&self) -> String {
        let switch =
            |mode| format!("\x1b[?{mode}{}", if Self::NORMALLY_ON.contains(mode) { 'h' } else { 'l' });
        let keyboards = (self.keyboards > 0).then(|| format!("\x1b[<{}u", self.keyboards));
        let style = self.styled.then(|| "\x1b[m".to_owned());
        keyboards.into_iter().chain(self.switched.iter().map(switch)).chain(style).collect()
    }
}

impl Perform for Modes {
    fn csi_dispatch(&mut self, params: &Params, marks: &[u8], _ignored: bool, action: u8) {
        let mut numbers = params.iter().filter_map(|param| param.first().copied());
        match (marks, action) {
            (b"?", b'h' | b'l') => {
                for mode in numbers {
                    if (action == b'h') == Self::NORMALLY_ON.contains(&mode) {
                        self.switched.remove(&mode);
                    } else {
                        self.switched.insert(mode);
                    }
                }
            }
            (b"", b'm') => self.styled = numbers.any(|number| number != 0),
            (b">", b'u') => self.keyboards = self.keyboards.saturating_add(1),
            (b"<", b'u') => {
                self.keyboards = self.keyboards.saturating_sub(numbers.next().unwrap_or(1).max(1))
            }
            _ => {}
        }
    }
}
