use std::fmt;

/// A failure that the user can do something about: its cause, and what to try.
///
/// It travels inside an [`anyhow::Error`], where a binary finds it to show the hints.
#[derive(Debug)]
pub struct Problem {
    cause: String,
    hints: Vec<String>,
}

impl Problem {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), hints: Vec::new() }
    }

    /// Adds a line of advice. A command in it stands in backticks, ready to paste.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    /// The hints of every problem among the causes of `error`.
    pub fn hints_in(error: &anyhow::Error) -> impl Iterator<Item = &String> {
        let mut problems: Vec<_> = error.chain().filter_map(|cause| cause.downcast_ref::<Self>()).collect();
        // One that was added as context is not among the causes by its own type.
        if problems.is_empty() {
            problems.extend(error.downcast_ref::<Self>());
        }
        problems.into_iter().flat_map(Self::hints)
    }

    /// `error` with its causes and its hints, for where there is room for one line only.
    pub fn in_one_line(error: &anyhow::Error) -> String {
        Self::hints_in(error).fold(format!("{error:#}"), |line, hint| format!("{line}; {hint}"))
    }

    pub fn hints(&self) -> &[String] {
        &self.hints
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Problem {}
