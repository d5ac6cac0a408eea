//! What the verbs do: the only code that combines the store, worktrees, images and boxes.

mod boxes;
mod context;
mod destroy;
pub mod doctor;
pub mod guard;
mod identity;
mod images;
mod init;
mod inspect;
pub mod keeper;
mod mount_points;
mod moves;
mod recipes;
pub mod reconcile;
mod rm;
mod setup;
mod status;
mod survey;
mod undo;
mod up;

pub use boxes::{Ran, advice_on_missing, attachable_box, detached_box, live_box, run, wait};
pub use context::Context;
pub use destroy::recover;
pub use images::{Pruned, build, prune};
pub use inspect::{Inspection, inspect, inspect_node};
pub use recipes::{Chosen, Trusted};
pub use rm::{Consent, Doomed, Removal};
pub use setup::{SetupFailed, set_up};
pub use status::{BoxStatus, Measures, Status, status};
pub use survey::{Condition, Seen, active, survey};
pub use undo::UndoEntry;
pub use up::{Booted, Request, Up, up};
