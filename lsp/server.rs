//! The open documents, and which feature answers which request.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use lsp_types::*;
use tower_lsp::jsonrpc::{Error, Result};
use tower_lsp::{Client, LanguageServer};

use crate::document::{self, Document};
use crate::positions::Encoding;
use crate::{actions, completion, definition, diagnostics, hover, lens, symbols};

/// How often the host is looked at again: for origins, images and trust, which no client watches.
const REFRESH: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Server {
    client: Client,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    encoding: Encoding,
    has_snippets: bool,
    folders: Vec<PathBuf>,
    documents: HashMap<Url, Document>,
    published: HashMap<Url, (i32, Vec<Diagnostic>)>,
}

impl Server {
    pub fn new(client: Client) -> Self {
        Self { client, state: Arc::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Publishes the document's diagnostics if they, or its version, are new.
    async fn publish(&self, uri: Url) {
        let Some(document) = self.state().documents.get(&uri).cloned() else { return };
        let news = (document.version, diagnostics::of(&document));
        if self.state().published.insert(uri.clone(), news.clone()).as_ref() != Some(&news) {
            self.client.publish_diagnostics(uri, news.1, Some(news.0)).await;
        }
    }

    /// Answers on another thread, since some answers scan checkouts.
    async fn answer<T: Send + 'static>(
        &self,
        uri: &Url,
        feature: impl FnOnce(&Document) -> anyhow::Result<Option<T>> + Send + 'static,
    ) -> Result<Option<T>> {
        let Some(document) = self.state().documents.get(uri).cloned() else { return Ok(None) };
        let answered =
            tokio::task::spawn_blocking(move || feature(&document)).await.map_err(anyhow::Error::from);
        answered
            .flatten()
            .map_err(|error| Error { message: format!("{error:#}").into(), ..Error::internal_error() })
    }
}

fn capabilities(encoding: Encoding) -> ServerCapabilities {
    let folders = WorkspaceFoldersServerCapabilities {
        supported: Some(true),
        change_notifications: Some(OneOf::Left(true)),
    };
    ServerCapabilities {
        position_encoding: Some(if encoding == Encoding::Utf8 {
            PositionEncodingKind::UTF8
        } else {
            PositionEncodingKind::UTF16
        }),
        text_document_sync: Some(TextDocumentSyncKind::INCREMENTAL.into()),
        completion_provider: Some(CompletionOptions {
            trigger_characters: Some(["$", "/", "@"].map(String::from).into()),
            ..Default::default()
        }),
        hover_provider: Some(true.into()),
        code_action_provider: Some(true.into()),
        definition_provider: Some(OneOf::Left(true)),
        document_symbol_provider: Some(OneOf::Left(true)),
        code_lens_provider: Some(CodeLensOptions { resolve_provider: Some(false) }),
        workspace: Some(WorkspaceServerCapabilities {
            workspace_folders: Some(folders),
            file_operations: None,
        }),
        ..Default::default()
    }
}

#[tower_lsp::async_trait]
impl LanguageServer for Server {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        let (offers, mut state) = (params.capabilities, self.state());
        let encodings = offers.general.and_then(|general| general.position_encodings).unwrap_or_default();
        // The client lists the one that it prefers first.
        let known = [PositionEncodingKind::UTF8, PositionEncodingKind::UTF16];
        if encodings.iter().find(|kind| known.contains(kind)) == Some(&known[0]) {
            state.encoding = Encoding::Utf8;
        }
        state.has_snippets =
            offers.text_document.and_then(|offers| offers.completion?.completion_item?.snippet_support)
                == Some(true);
        let folders =
            params.workspace_folders.into_iter().flatten().map(|folder| folder.uri).chain(params.root_uri);
        state.folders = folders.filter_map(|uri| uri.to_file_path().ok()).collect();
        let server_info =
            ServerInfo { name: "dabs-lsp".into(), version: Some(env!("CARGO_PKG_VERSION").into()) };
        Ok(InitializeResult { capabilities: capabilities(state.encoding), server_info: Some(server_info) })
    }

    async fn initialized(&self, _: InitializedParams) {
        let server = self.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(REFRESH).await;
                let open: Vec<_> = server.state().documents.keys().cloned().collect();
                for uri in open {
                    server.publish(uri).await;
                }
            }
        });
    }

    async fn shutdown(&self) -> Result<()> {
        self.state().documents.clear();
        Ok(())
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        let paths = |folders: &[WorkspaceFolder]| -> Vec<_> {
            folders.iter().filter_map(|folder| folder.uri.to_file_path().ok()).collect()
        };
        let folders = &mut self.state().folders;
        folders.retain(|folder| !paths(&params.event.removed).contains(folder));
        folders.extend(paths(&params.event.added));
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        let TextDocumentItem { uri, version, text, .. } = params.text_document;
        {
            let mut state = self.state();
            let Some(path) =
                document::path_of(&uri, state.folders.first().map_or(".".as_ref(), PathBuf::as_path))
            else {
                return;
            };
            let document = Document { uri: uri.clone(), path, text, version, encoding: state.encoding };
            state.documents.insert(uri.clone(), document);
        }
        self.publish(uri).await;
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        let VersionedTextDocumentIdentifier { uri, version } = params.text_document;
        if let Some(document) = self.state().documents.get_mut(&uri) {
            for change in params.content_changes {
                let span = change
                    .range
                    .map(|range| [range.start, range.end].map(|end| document.positions().offset(end)));
                let [start, end] = span.unwrap_or([0, document.text.len()]);
                document.text.replace_range(start..end.max(start), &change.text);
            }
            document.version = version;
        }
        // In a burst of edits, only the last is worth checking.
        tokio::task::yield_now().await;
        if self.state().documents.get(&uri).is_some_and(|document| document.version == version) {
            self.publish(uri).await;
        }
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        let uri = params.text_document.uri;
        self.state().documents.remove(&uri);
        if self.state().published.remove(&uri).is_some() {
            self.client.publish_diagnostics(uri, Vec::new(), None).await;
        }
    }

    async fn completion(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        let (at, has_snippets) = (params.text_document_position, self.state().has_snippets);
        self.answer(&at.text_document.uri, move |document| {
            Ok(Some(completion::at(document, at.position, has_snippets)?.into()))
        })
        .await
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        let at = params.text_document_position_params;
        self.answer(&at.text_document.uri, move |document| hover::at(document, at.position)).await
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        self.answer(&params.text_document.uri, move |document| {
            actions::within(document, params.range).map(Some)
        })
        .await
    }

    async fn goto_definition(&self, params: GotoDefinitionParams) -> Result<Option<GotoDefinitionResponse>> {
        let at = params.text_document_position_params;
        self.answer(&at.text_document.uri, move |document| {
            Ok(definition::at(document, at.position)?.map(Into::into))
        })
        .await
    }

    async fn document_symbol(&self, params: DocumentSymbolParams) -> Result<Option<DocumentSymbolResponse>> {
        self.answer(&params.text_document.uri, |document| Ok(Some(symbols::of(document)?.into()))).await
    }

    async fn code_lens(&self, params: CodeLensParams) -> Result<Option<Vec<CodeLens>>> {
        self.answer(&params.text_document.uri, |document| lens::of(document).map(Some)).await
    }
}
