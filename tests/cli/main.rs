//! End-to-end tests: the built program, real bubblewrap and real git, each in a [`world::World`].

mod bad_input;
mod commands;
mod commits;
mod isolation;
mod layouts;
mod network;
mod nodes;
mod repository;
mod rm;
mod terminal;
mod world;
