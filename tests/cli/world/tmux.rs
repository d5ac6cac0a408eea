//! A real terminal with a shell in it.

use super::{World, eventually};

pub struct Tmux<'a>(&'a World, std::path::PathBuf);

impl<'a> Tmux<'a> {
    /// The shell's prompt is `host$`.
    pub fn open(world: &'a World) -> Self {
        let tmux = Self(world, world.root.join(dabs::store::random_hex(4).unwrap()));
        tmux.run(&["new-session", "-d", "-x", "100", "-y", "50", "env", "PS1=host$ ", "bash", "--norc"]);
        tmux.expect("host$");
        tmux
    }

    pub fn run(&self, arguments: &[&str]) -> String {
        let mut tmux = self.0.command("tmux");
        let output =
            tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(&self.1).args(arguments).output().unwrap();
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    pub fn enter(&self, line: &str) {
        self.run(&["send-keys", "-l", line]);
        self.press("Enter");
    }

    pub fn press(&self, key: &str) {
        self.run(&["send-keys", key]);
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        self.run(&["resize-window", "-x", &columns.to_string(), "-y", &rows.to_string()]);
    }

    pub fn screen(&self) -> String {
        self.run(&["capture-pane", "-p", "-J"])
    }

    #[track_caller]
    pub fn expect(&self, text: &str) {
        eventually(|| self.screen().contains(text), || format!("`{text}` on the screen:\n{}", self.screen()));
    }

    /// Waits until the cursor stands after a prompt that ends in `prompt`.
    #[track_caller]
    pub fn expect_prompt(&self, prompt: &str) {
        eventually(
            || self.screen().ends_with(prompt),
            || format!("the prompt `{prompt}`:\n{}", self.screen()),
        );
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        self.run(&["kill-server"]);
    }
}
