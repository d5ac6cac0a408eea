//! `dabs-lsp`, over its stdio and in Neovim.

mod client;
mod features;
mod protocol;

use crate::world::{World, tools};

#[test]
fn neovim_gets_the_diagnostic_and_applies_the_quick_fix() {
    let w = World::new();
    w.write("../plugin/lsp/dabs.lua", include_str!("../../../editors/nvim/lsp/dabs.lua"));
    w.write("../plugin/plugin/dabs.lua", include_str!("../../../editors/nvim/plugin/dabs.lua"));
    w.write("../fix.lua", include_str!("fix.lua"));
    w.write("dabs.yaml", "recipes:\n  é😀: {imag: shell}\n");
    let nvim = format!(
        "timeout 60 {}/nvim --headless --cmd 'set runtimepath+=~/plugin' dabs.yaml -c 'luafile ~/fix.lua'",
        tools("nvim")
    );
    assert_eq!(
        w.ok(&format!("{nvim}; cat dabs.yaml")),
        "unknown-key yaml 0\nrecipes:\n  é😀: {image: shell}"
    );
}
