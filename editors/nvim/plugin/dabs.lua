vim.lsp.enable('dabs')
