//! Boxes: booting one from a plan, running commands in it, and stopping it.
//!
//! Nothing here knows about git or recipe files.

mod boot;
mod bwrap;
mod client;
mod detached;
mod escapes;
mod foreground;
pub mod helper;
mod idle;
pub mod init;
mod instance;
pub mod keeper;
mod loader;
mod mount_point;
mod network;
mod plan;
mod processes;
mod relay;
mod seccomp;
mod spawn;
mod terminal;
mod wire;

pub use boot::{Host, Tether};
pub use bwrap::{APPARMOR_FIX, NAMESPACE_FIXES};
pub use client::Exit;
pub use detached::Progress;
pub use escapes::EscapeFilter;
pub use instance::Instance;
pub use mount_point::OWN_FOLDERS;
pub use network::{NAMESERVER, Published, Refusal, Why, proxy_variables};
pub use plan::{Access, Content, Mount, Origin, Plan, RUN_DIR, system_folders};
pub use wire::Command;
