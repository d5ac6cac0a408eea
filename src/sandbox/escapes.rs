//! What of a box's output may reach the user's terminal.
//!
//! Terminals take orders in escape sequences: to set or report the clipboard, to transfer files, to run
//! commands. Only sequences that are known just to draw, or to ask about drawing, get through. Each is
//! held back until it is whole, so a box cannot split one to get it past.

use gix::bstr::ByteSlice;

const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;
/// Asks for a text that the user has configured.
const ENQ: u8 = 0x05;
/// These two abort a sequence.
const CAN: u8 = 0x18;
const SUB: u8 = 0x1a;

/// Stands for bytes that are not UTF-8.
const REPLACEMENT: &[u8] = "\u{fffd}".as_bytes();

/// A longer sequence is dropped.
const MAX_BYTES: usize = 4 << 20;

pub struct EscapeFilter {
    may_set_clipboard: bool,
    state: State,
    /// The sequence so far, without its `ESC`. In text, the start of a character.
    held: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Text,
    Escape,
    /// After `ESC [`.
    Control,
    /// In a sequence that carries any text up to a terminator, and at an `ESC` in one.
    String,
    StringEnd,
}

impl EscapeFilter {
    pub const fn new(may_set_clipboard: bool) -> Self {
        Self { may_set_clipboard, state: State::Text, held: Vec::new() }
    }

    /// The part of the next `bytes` that is safe to show.
    pub fn pass(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut shown = Vec::with_capacity(bytes.len());
        bytes.iter().for_each(|byte| self.advance(*byte, &mut shown));
        shown
    }

    fn advance(&mut self, byte: u8, shown: &mut Vec<u8>) {
        match (self.state, byte) {
            (State::StringEnd, b'\\') => self.finish(self.is_safe_string(), &[ESC, byte], shown),
            (State::StringEnd, _) => {
                self.restart(State::Escape);
                self.advance(byte, shown);
            }
            (State::String, ESC) => self.state = State::StringEnd,
            (_, ESC) => self.restart(State::Escape),
            (_, CAN | SUB) => self.restart(State::Text),
            (State::String, BEL) => {
                self.finish(self.held[0] == b']' && self.is_safe_string(), &[byte], shown)
            }
            // The Linux console's two sequences for its palette have no terminator.
            (State::String, b'R') if self.held == b"]" => self.restart(State::Text),
            (State::String, _) if self.held.starts_with(b"]P") && self.held.len() == 8 => {
                self.restart(State::Text)
            }
            (State::String, _) => self.hold(byte),
            (_, ENQ) => {}
            (State::Text, 0x80..) => self.add_to_character(byte, shown),
            (State::Text, _) => {
                if !std::mem::take(&mut self.held).is_empty() {
                    shown.extend(REPLACEMENT);
                }
                shown.push(byte);
            }
            // Terminals act on a control character in the middle of a sequence, and go on.
            (_, ..0x20 | 0x7f) => shown.push(byte),
            (_, 0x80..) => self.restart(State::Text),
            (State::Escape, b'[') if self.held.is_empty() => self.enter(State::Control, byte),
            (State::Escape, b']' | b'P' | b'X' | b'^' | b'_' | b'k') if self.held.is_empty() => {
                self.enter(State::String, byte);
            }
            (State::Escape, ..0x30) | (State::Control, ..0x40) => self.hold(byte),
            (State::Escape, _) => self.finish(is_safe_escape(&self.held, byte), &[byte], shown),
            (State::Control, _) => self.finish(is_safe_control(&self.held[1..], byte), &[byte], shown),
        }
    }

    /// Shows only whole characters that are no controls. A terminal takes U+009D as it does `ESC ]`.
    fn add_to_character(&mut self, byte: u8, shown: &mut Vec<u8>) {
        self.held.push(byte);
        match str::from_utf8(&self.held) {
            Ok(character) if character.contains(char::is_control) => {}
            Ok(character) => shown.extend(character.bytes()),
            Err(error) if error.error_len().is_none() => return,
            Err(_) => shown.extend(REPLACEMENT),
        }
        self.held.clear();
    }

    fn hold(&mut self, byte: u8) {
        if self.held.len() < MAX_BYTES {
            self.held.push(byte);
        }
    }

    fn enter(&mut self, state: State, byte: u8) {
        self.state = state;
        self.hold(byte);
    }

    fn restart(&mut self, state: State) {
        self.state = state;
        self.held.clear();
    }

    fn finish(&mut self, is_safe: bool, end: &[u8], shown: &mut Vec<u8>) {
        if is_safe && self.held.len() < MAX_BYTES {
            shown.extend([&[ESC], &self.held[..], end].concat());
        }
        self.restart(State::Text);
    }

    fn is_safe_string(&self) -> bool {
        let Ok(text) = str::from_utf8(&self.held[1..]) else { return false };
        match self.held[0] {
            b']' => self.is_safe_command(text),
            b'P' => is_safe_device_string(text),
            _ => false,
        }
    }

    /// `text` is that of an operating system command, `ESC ]`.
    fn is_safe_command(&self, text: &str) -> bool {
        let (number, rest) = text.split_once(';').unwrap_or((text, ""));
        let is_text = !rest.contains(char::is_control);
        match number.parse::<u16>() {
            // Titles, links, and the marks around a prompt.
            Ok(0..=2 | 8 | 133) => is_text,
            // Colours.
            Ok(4 | 5 | 10..=19 | 104 | 105 | 110..=119) => has_only(rest, ";?#:/."),
            // Notifications and progress. With other numbers, one terminal runs programs.
            Ok(9) => is_text && (rest.starts_with("4;") || !rest.starts_with(|c: char| c.is_ascii_digit())),
            Ok(777) => is_text && rest.starts_with("notify;"),
            // A `?` in place of the data would ask for what the clipboard holds.
            Ok(52) => {
                let is_data = |(targets, data)| has_only(targets, "") && has_only(data, "+/=\r\n");
                self.may_set_clipboard && rest.split_once(';').is_some_and(is_data)
            }
            _ => false,
        }
    }
}

fn has_only(text: &str, besides_letters_and_digits: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || besides_letters_and_digits.contains(c))
}

/// Moving the cursor, choosing the keypad's mode or a character set, and resetting.
fn is_safe_escape(marks: &[u8], action: u8) -> bool {
    match marks {
        [] => b"6789=>DEHMNOcno".contains(&action),
        [mark] => b"#()*+".contains(mark),
        _ => false,
    }
}

fn is_safe_control(body: &[u8], action: u8) -> bool {
    let (numbers, marks) = body.split_at(body.iter().position(|byte| *byte < 0x30).unwrap_or(body.len()));
    match (marks, action) {
        // Of the window's operations, those that report a size or save the title. Others move the
        // window, or report the title that the host's shell has set.
        (b"", b't') => ["14", "16", "18", "22", "23"]
            .iter()
            .any(|safe| numbers.split_str(";").next() == Some(safe.as_bytes())),
        // This one prints the screen, which can mean running a program.
        (b"", b'i') => false,
        (b"", _) => true,
        // The cursor's shape, scrolling sideways, asking for a mode, and a soft reset.
        (b" ", b'q' | b'@' | b'A') | (b"$" | b"!", b'p') => true,
        // Filling, erasing, copying and styling a rectangle.
        (b"$", b'x' | b'z' | b'v' | b'r' | b't') => true,
        _ => false,
    }
}

/// Asking for a capability or a setting, and sixel pictures. The rest includes what tmux and screen
/// would pass on unread.
fn is_safe_device_string(text: &str) -> bool {
    let picture = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('q');
    text.strip_prefix("+q").is_some_and(|names| names.chars().all(|c| c.is_ascii_hexdigit() || c == ';'))
        || ["$qm", "$qr", "$q q"].contains(&text)
        || picture.is_some_and(|data| data.chars().all(|c| c.is_ascii_graphic() || c.is_ascii_whitespace()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// What is shown of `text`, which must not depend on how it is split.
    fn shown(text: &[u8], may_set_clipboard: bool) -> Vec<u8> {
        let mut filter = EscapeFilter::new(may_set_clipboard);
        let by_byte: Vec<_> = text.iter().flat_map(|byte| filter.pass(&[*byte])).collect();
        assert_eq!(EscapeFilter::new(may_set_clipboard).pass(text), by_byte);
        by_byte
    }

    #[test]
    fn drawing_passes_unchanged() {
        let text = "é❝\r\n\t\x07\x1b[1;38:2::1:2:3m\x1b[?1049h\x1b[>1u\x1b[6n\x1b[2 q\x1b[?2026$p\x1b[18t\x1b7\x1b(B\
                    \x1b]0;tïtle\x07\x1b]8;;https://x.org\x1b\\\x1b]11;?\x07\x1b]9;4;1;50\x07\x1bP+q544e\x1b\\";
        assert_eq!(shown(text.as_bytes(), false).as_bstr(), text);
    }

    #[test]
    fn what_acts_on_the_host_is_dropped() {
        for sequence in [
            "\x1b]52;c;?\x07",
            "\x1b]052;c;?\x1b\\",
            "\x1b]1337;File=name=eA==:eA==\x07",
            "\x1b]5113;ac=send\x1b\\",
            "\x1b]5522;type=read\x1b\\",
            "\x1b]9;7;calc\x07",
            "\x1b]7;file:///work\x07",
            "\x1b]0;x\u{9c}\u{9d}52;c;?\x07",
            "\x1bP@kitty-cmd{}\x1b\\",
            "\x1bPtmux;\x1b\x1b]52;c;?\x07\x1b\\",
            "\x1bP1000p\x1b\\",
            "\x1b_Gt=f;L2V0Yw==\x1b\\",
            "\x1b]R\x1b]P1aabbcc",
            "\x1bkname\x1b\\",
            "\x1b[21t\x1b[021t\x1b[5i\x1b[1;1;1;1;9;9*y\x1b%@\x05\u{9d}",
        ] {
            assert_eq!(shown(format!("a{sequence}b").as_bytes(), true).as_bstr(), "ab", "{sequence:?}");
        }
    }

    #[test]
    fn the_clipboard_is_set_only_with_the_grant() {
        let sequence = b"\x1b]52;c;aGk=\x07";
        assert_eq!(shown(sequence, true), sequence);
        assert_eq!(shown(sequence, false), b"");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        /// Dropping a part must never join the rest into something new.
        #[test]
        fn what_is_shown_has_nothing_more_to_drop(
            parts in prop::collection::vec(prop::sample::select(vec![
                &b"\x1b"[..], b"]", b"[", b"P", b"\\", b"52;c;?", b"0;", b"\x07", b"\x05", b"\x18", b"\xc2", b"\x9d", b"21", b"t", b"\n",
            ]), 0..24)
        ) {
            let once = shown(&parts.concat(), true);
            prop_assert!(!once.contains_str("\x1b]52") && !once.contains_str(b"\xc2\x9d"));
            prop_assert_eq!(shown(&once, true), once);
        }
    }
}
