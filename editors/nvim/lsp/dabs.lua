---@param path string
---@return boolean
local function is_recipes(path)
  local store = vim.env.DABS_HOME or vim.fs.normalize('~/.dabs')
  return vim.fs.basename(path) == 'dabs.yaml' or vim.fn.resolve(path) == vim.fn.resolve(store .. '/recipes.yaml')
end

---@type vim.lsp.Config
return {
  cmd = { 'dabs-lsp' },
  filetypes = { 'yaml' },
  ---@param buffer integer
  ---@param attach fun(root: string)
  root_dir = function(buffer, attach)
    local path = vim.api.nvim_buf_get_name(buffer)
    if is_recipes(path) then
      attach(vim.fs.root(buffer, '.git') or vim.fs.dirname(path))
    end
  end,
}
