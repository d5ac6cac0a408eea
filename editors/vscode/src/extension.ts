import { homedir } from "node:os";
import { join } from "node:path";

import { type ExtensionContext, type TextDocument, languages, workspace } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

const store = process.env.DABS_HOME ?? join(homedir(), ".dabs");
const documentSelector = ["**/dabs.yaml", join(store, "recipes.yaml")].map((pattern) => ({ scheme: "file", pattern }));

let client: LanguageClient | undefined;

export function activate(context: ExtensionContext): void {
  context.subscriptions.push(
    workspace.onDidOpenTextDocument(startFor),
    workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("dabs.serverPath")) {
        await deactivate();
        workspace.textDocuments.forEach(startFor);
      }
    }),
  );
  workspace.textDocuments.forEach(startFor);
}

/** Starts the server with the first file of recipes, and not for other YAML. */
function startFor(document: TextDocument): void {
  if (client === undefined && languages.match(documentSelector, document) > 0) {
    // The setting is the machine's, so that no repository can name a program to run.
    const command = workspace.getConfiguration("dabs").get<string>("serverPath", "dabs-lsp");
    client = new LanguageClient("dabs", "dabs", { command }, { documentSelector });
    void client.start();
  }
}

export async function deactivate(): Promise<void> {
  const stopping = client;
  client = undefined;
  if (stopping?.isRunning() === true) {
    await stopping.stop();
  }
}
