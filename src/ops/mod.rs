//! What the verbs do: the only code that combines the store, worktrees, images and boxes.

mod boxes;
mod context;
mod destroy;
pub mod keeper;
mod mount_points;
mod recipes;
mod rm;
mod survey;
mod up;

pub use boxes::{Ran, live_box, run};
pub use context::Context;
pub use destroy::recover;
pub use recipes::{Chosen, Trusted};
pub use rm::{Consent, Doomed, Removal};
pub use survey::{Condition, Seen, survey};
pub use up::{Booted, Request, Up, up};
