//! Recipes: what a box is made of, as written in `dabs.yaml`.
//!
//! [`File::parse`] finds all that is wrong with the text itself, and [`Recipe::resolve`] all that is
//! wrong on this host. `check`, a boot and the editor show the same diagnostics from those two.

mod blueprint;
mod diagnostic;
pub mod egress;
pub mod fields;
mod file;
mod model;
mod read;
mod registry;
mod resolve;
mod shared_spaces;
mod template;
pub mod trust;
pub mod yaml;

pub use blueprint::{Blueprint, Dockerfile};
pub use diagnostic::{Code, Diagnostic, Fix, Lines, Report, Severity, Span, Spanned};
pub use egress::Egress;
pub use file::{File, Layer};
pub use model::{BoxPath, Image, Port, Recipe, Reconcile, Source, SourceKind, Strategy};
pub use registry::{FALLBACK, FILE_NAME, Found, Registry};
pub use resolve::{Location, Resolved, Site};
pub use template::{Owner, SPACE_VARIABLES, Template};
