# shellcheck shell=sh
# What the scripts share.

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Takes PROGRAM:PACKAGE pairs, and installs the packages whose programs are missing.
need() {
    missing=
    for pair; do
        PATH=$PATH:/usr/sbin:/sbin command -v "${pair%%:*}" >/dev/null || missing="$missing ${pair#*:}"
    done
    [ -n "$missing" ] || return 0
    if ! command -v apt-get >/dev/null; then
        echo "Install these first:$missing" >&2
        return 1
    fi
    echo "Installing$missing" >&2
    as_root apt-get update -qq
    # shellcheck disable=SC2086 # One word a package.
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing >/dev/null
}
