//! A language client, just enough to drive the real server over its stdio.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};

use crate::world::World;

pub struct Client {
    pub server: Child,
    /// Of the project's `dabs.yaml`.
    pub uri: String,
    messages: Receiver<Value>,
    version: i64,
}

pub fn uri(path: &std::path::Path) -> String {
    lsp_types::Url::from_file_path(path).unwrap().into()
}

impl Client {
    pub fn start(w: &World) -> Self {
        Self::with(
            w,
            json!({ "textDocument": { "completion": { "completionItem": { "snippetSupport": true } } } }),
        )
    }

    pub fn with(w: &World, capabilities: Value) -> Self {
        let mut command = w.command("dabs-lsp");
        command.arg("--stdio").env("SECRET", "hunter2").current_dir("/");
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, (sender, messages)) =
            (BufReader::new(server.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || {
            while let Some(Ok(header)) = output.by_ref().lines().next() {
                let mut body =
                    vec![0; header.strip_prefix("Content-Length: ").unwrap().parse::<usize>().unwrap() + 2];
                output.read_exact(&mut body).unwrap();
                let _ = sender.send(serde_json::from_slice(&body).unwrap());
            }
        });
        let mut client = Self { server, uri: uri(&w.repo.join("dabs.yaml")), messages, version: 0 };
        let folders = json!([{ "uri": uri(&w.repo), "name": "a" }, { "uri": uri(&w.home), "name": "b" }]);
        client.request("initialize", json!({ "capabilities": capabilities, "workspaceFolders": folders }));
        client.notify("initialized", json!({}));
        client
    }

    pub fn send(&mut self, body: &str) {
        write!(self.server.stdin.as_ref().unwrap(), "Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(&json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string());
    }

    #[track_caller]
    pub fn next(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        std::iter::repeat_with(|| self.messages.recv_timeout(Duration::from_secs(30)).unwrap())
            .find(is_wanted)
            .unwrap()
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(&json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params }).to_string());
        let answer = self.next(|message| message["id"] == method);
        assert!(answer.get("error").is_none(), "{answer}");
        answer["result"].clone()
    }

    /// Returns the diagnostics.
    pub fn open(&mut self, text: &str) -> Value {
        self.version += 1;
        let document =
            json!({ "uri": self.uri, "languageId": "yaml", "version": self.version, "text": text });
        self.notify("textDocument/didOpen", json!({ "textDocument": document }));
        self.next(|message| message["params"]["version"] == self.version)["params"]["diagnostics"].clone()
    }

    /// Opens `text`, and asks about the place that `‸` marks in it.
    #[track_caller]
    pub fn ask(&mut self, feature: &str, text: &str) -> Value {
        let before = text.split('‸').next().unwrap();
        let column = before.rsplit('\n').next().unwrap().encode_utf16().count();
        let at = json!({ "line": before.matches('\n').count(), "character": column });
        self.open(&text.replace('‸', ""));
        let (document, range) = (json!({ "uri": self.uri }), json!({ "start": at, "end": at }));
        let params = json!({ "textDocument": document, "position": at, "range": range, "context": { "diagnostics": [], "triggerKind": 1 } });
        self.request(&format!("textDocument/{feature}"), params)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.server.wait().unwrap();
    }
}

/// One field of each item.
pub fn each(items: &Value, field: &str) -> String {
    items
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item.pointer(field).unwrap().as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn range(range: &Value) -> String {
    format!("{}:{}-{}", range["start"]["line"], range["start"]["character"], range["end"]["character"])
}
