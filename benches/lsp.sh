# shellcheck shell=bash disable=SC2154
driver=$(cargo bench --quiet --locked --bench lsp --no-run --message-format json | jq -r 'select(.target.kind == ["bench"]).executable')
npm install --silent --prefix "$scratch/yaml" yaml-language-server@1.25 >&2
repository lsp 20
recipes 200 >dabs.yaml
read -r start edit peak < <("$driver" "$PWD/dabs.yaml" dabs-lsp)
# With no network, it cannot wait for a schema store either.
read -r their_start their_edit their_peak < <(
    unshare --map-root-user --net "$driver" "$PWD/dabs.yaml" "$scratch/yaml/node_modules/.bin/yaml-language-server" --stdio
)
report 'dabs-lsp from start to diagnostics, against yaml-language-server' 0.1 "$start" "$their_start"
report 'the same from an edit, 95th percentile' '10 ms' "$edit" "$their_edit"
echo "| the same, peak memory | $((peak / 1000)) MB | $((their_peak / 1000)) MB | | 25 MB |"
