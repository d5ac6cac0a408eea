//! Messages on stdin and stdout.
//!
//! tower-lsp's own loop gives up after a malformed message, outlives `exit`, and rejects the
//! `params: null` that Emacs sends. So this one frames the messages, and hands them to its service.

use std::io::{self, BufRead, Read, Write};
use std::process::ExitCode;
use std::time::Duration;

use futures::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tower_lsp::LspService;
use tower_lsp::jsonrpc::{Error, Id, Request, Response};
use tower_service::Service;

use crate::server::Server;

const MAX_MESSAGE_BYTES: u64 = 16 << 20;

enum Incoming {
    Request(Request),
    Response(Response),
    Bad(Id, Error),
}

pub async fn serve() -> ExitCode {
    let (mut service, socket) = LspService::new(Server::new);
    let (outgoing, mut answers) = socket.split();
    tokio::spawn(outgoing.for_each(|request| async move { send(&request) }));
    let (sender, mut incoming) = mpsc::channel(16);
    std::thread::spawn(move || {
        let mut stdin = io::stdin().lock();
        while let Ok(Some(message)) = receive(&mut stdin)
            && sender.blocking_send(message).is_ok()
        {}
    });

    let (mut handlers, mut is_shut_down, mut code) = (JoinSet::new(), false, ExitCode::SUCCESS);
    while let Some(message) = incoming.recv().await {
        while handlers.try_join_next().is_some() {}
        match message {
            Incoming::Bad(id, error) => send(&Response::from_error(id, error)),
            Incoming::Response(response) => drop(answers.send(response).await),
            Incoming::Request(request) if request.method() == "exit" => {
                code = if is_shut_down { ExitCode::SUCCESS } else { ExitCode::FAILURE };
                break;
            }
            Incoming::Request(request) => {
                is_shut_down |= request.method() == "shutdown";
                if std::future::poll_fn(|context| service.poll_ready(context)).await.is_ok() {
                    // Tasks start in this order, and each stores its edit before its first `await`.
                    let handler = service.call(request);
                    handlers.spawn(async { handler.await.ok().flatten().inspect(send) });
                }
            }
        }
    }
    // What was asked before the end is still answered, if that is quick.
    let _ = tokio::time::timeout(Duration::from_secs(1), handlers.join_all()).await;
    tokio::task::yield_now().await;
    code
}

fn send(message: &impl serde::Serialize) {
    let body = serde_json::to_string(message).unwrap_or_default();
    let mut stdout = io::stdout().lock();
    // If the client is gone, the input is about to end too.
    let _ = stdout
        .write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
        .and_then(|()| stdout.flush());
}

/// The next message, or `None` at the end of the input.
fn receive(input: &mut impl BufRead) -> io::Result<Option<Incoming>> {
    let mut length = None;
    loop {
        let mut line = Vec::new();
        if input.take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        // After a message with a wrong length, the header follows what is left of that.
        match line.rsplit_once("content-length:") {
            Some((_, number)) => length = number.trim().parse::<u64>().ok(),
            None if line.trim().is_empty() => break,
            None => {}
        }
    }
    let Some(length) = length else { return Ok(Some(Incoming::Bad(Id::Null, Error::parse_error()))) };
    if length > MAX_MESSAGE_BYTES {
        io::copy(&mut input.take(length), &mut io::sink())?;
        return Ok(Some(Incoming::Bad(
            Id::Null,
            Error { message: "the message is larger than 16 MiB".into(), ..Error::invalid_request() },
        )));
    }
    let mut body = Vec::new();
    input.take(length).read_to_end(&mut body)?;
    Ok(Some(decode(&body)))
}

fn decode(body: &[u8]) -> Incoming {
    let Ok(mut message) = serde_json::from_slice::<Value>(body) else {
        return Incoming::Bad(Id::Null, Error::parse_error());
    };
    let id = serde_json::from_value(message["id"].clone()).unwrap_or(Id::Null);
    if let Some(fields) = message.as_object_mut()
        && (fields.get("params") == Some(&Value::Null)
            || fields.get("method").is_some_and(|method| method == "shutdown"))
    {
        fields.remove("params");
    }
    let decoded = match message.get("method") {
        Some(_) => serde_json::from_value(message).map(Incoming::Request),
        None => serde_json::from_value(message).map(Incoming::Response),
    };
    decoded.unwrap_or(Incoming::Bad(id, Error::invalid_request()))
}
