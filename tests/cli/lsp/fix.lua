-- Fixes the first diagnostic, and prints its code, the syntax, and how many servers other YAML gets.
vim.wait(30000, function() return #vim.diagnostic.get(0) > 0 end)
local found = vim.diagnostic.get(0)[1]
vim.api.nvim_win_set_cursor(0, { found.lnum + 1, found.col })
vim.lsp.buf.code_action({ apply = true })
vim.wait(30000, function() return #vim.diagnostic.get(0) == 0 end)
vim.cmd('silent write')
local syntax = vim.bo.syntax
vim.cmd('edit other.yaml')
vim.wait(200)
io.stdout:write(string.format('%s %s %d\n', found.code, syntax, #vim.lsp.get_clients({ bufnr = 0 })))
vim.cmd('quitall')
