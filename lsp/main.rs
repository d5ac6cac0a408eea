//! `dabs-lsp`: a language server for `dabs.yaml`.
//!
//! It shares the checker and the store with `git dabs`, and only ever reads: opening a file runs
//! nothing from it and creates nothing.

mod actions;
mod completion;
mod cursor;
mod definition;
mod diagnostics;
mod document;
mod hover;
mod lens;
mod positions;
mod server;
mod symbols;
mod transport;

use std::process::ExitCode;

use clap::Parser;

/// A language server for dabs.yaml, on stdin and stdout
#[derive(Parser)]
#[command(name = "dabs-lsp", version)]
struct Args {
    /// Talk on stdin and stdout, as it does anyway
    #[arg(long)]
    stdio: bool,
    /// Some clients pass this; the server ends with its input
    #[arg(long = "clientProcessId", hide = true)]
    client_process_id: Option<String>,
}

fn main() -> std::io::Result<ExitCode> {
    Args::parse();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let code = runtime.block_on(transport::serve());
    runtime.shutdown_background();
    Ok(code)
}
