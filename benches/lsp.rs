//! Drives a language server on one file: `lsp FILE PROGRAM [ARG…]`.
//!
//! Prints the median seconds from its start to the first diagnostics, the 95th percentile of seconds
//! from an edit to its diagnostics, and its peak memory in kB.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::{Value, json};

struct Server(Child, BufReader<ChildStdout>);

impl Server {
    fn send(&mut self, mut message: Value) -> Result<()> {
        message["jsonrpc"] = json!("2.0");
        let (body, input) = (message.to_string(), self.0.stdin.as_mut().context("no stdin")?);
        Ok(input.write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?)
    }

    /// Reads up to a message for which `is_wanted` holds. Any settings asked for turn the schema store off.
    fn until(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Result<()> {
        loop {
            let header = (&mut self.1).lines().next().context("the server has ended")??;
            let mut body = vec![0; header.trim_start_matches("Content-Length: ").parse::<usize>()? + 2];
            self.1.read_exact(&mut body)?;
            let message: Value = serde_json::from_slice(&body)?;
            if is_wanted(&message) {
                return Ok(());
            }
            if message.get("method").is_some() && message.get("id").is_some() {
                let settings = json!([{ "validate": true, "schemaStore": { "enable": false }, "kubernetesCRDStore": { "enable": false } }, {}, {}, {}, {}]);
                self.send(json!({ "id": message["id"], "result": settings }))?;
            }
        }
    }
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [file, program, arguments @ ..] = &arguments[..] else {
        anyhow::bail!("`benches/run lsp` runs this")
    };
    let (uri, text) = (format!("file://{file}"), std::fs::read_to_string(file)?);
    let is_diagnostics = |message: &Value| message["method"] == "textDocument/publishDiagnostics";
    let (mut starts, mut edits, mut peak) = (Vec::new(), Vec::new(), String::new());
    for _ in 0..5 {
        let started = Instant::now();
        let mut child =
            Command::new(program).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::new(child.stdout.take().context("no stdout")?);
        let mut server = Server(child, output);
        server.send(json!({ "id": 0, "method": "initialize", "params": { "capabilities": { "workspace": { "configuration": true } } } }))?;
        server.until(|message| message.get("result").is_some())?;
        server.send(json!({ "method": "initialized", "params": {} }))?;
        let document = json!({ "uri": uri, "languageId": "yaml", "version": 1, "text": text });
        server.send(json!({ "method": "textDocument/didOpen", "params": { "textDocument": document } }))?;
        server.until(is_diagnostics)?;
        starts.push(started.elapsed().as_secs_f64());

        for version in 2..if program == "dabs-lsp" { 60 } else { 4 } {
            let changes = json!([{ "text": format!("{text}  edit{version}: {{imag: shell}}\n") }]);
            let params =
                json!({ "textDocument": { "uri": uri, "version": version }, "contentChanges": changes });
            let edited = Instant::now();
            server.send(json!({ "method": "textDocument/didChange", "params": params }))?;
            server.until(is_diagnostics)?;
            edits.push(edited.elapsed().as_secs_f64());
        }
        let status = std::fs::read_to_string(format!("/proc/{}/status", server.0.id()))?;
        peak =
            status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1).context("no peak")?.into();
        server.0.kill()?;
        server.0.wait()?;
    }
    starts.sort_by(f64::total_cmp);
    edits.sort_by(f64::total_cmp);
    println!("{} {} {peak}", starts[starts.len() / 2], edits[edits.len() * 95 / 100]);
    Ok(())
}
