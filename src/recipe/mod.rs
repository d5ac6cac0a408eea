//! Recipes: what a box is made of.

mod model;

pub use model::{Egress, Recipe, bundled};
