//! End-to-end tests: the built program, real bubblewrap and real git, each in a [`world::World`].

mod bad_input;
mod check;
mod commands;
mod commits;
mod detached;
mod docs;
mod images;
mod isolation;
mod layouts;
mod network;
mod nodes;
mod recipes;
mod repository;
mod review;
mod rm;
mod setup;
mod sources;
mod spaces;
mod state;
mod status;
mod terminal;
mod toolchains;
mod trust;
mod undo;
mod world;
