//! What the verbs do: the only code that combines the store, worktrees, images and boxes.

mod boxes;
mod context;
mod destroy;
pub mod keeper;
mod mount_points;
mod recipes;
mod rm;
mod setup;
mod survey;
mod up;

pub use boxes::{Ran, advice_on_missing, attachable_box, detached_box, live_box, run, wait};
pub use context::Context;
pub use destroy::recover;
pub use recipes::{Chosen, Trusted};
pub use rm::{Consent, Doomed, Removal};
pub use setup::set_up;
pub use survey::{Condition, Seen, survey};
pub use up::{Booted, Request, Up, up};
