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

# Installs conda-forge packages, each in a folder of its own, where apt's are too old.
from_conda() {
    for package; do
        [ ! -d "/opt/git-dabs-test-tools/$package" ] || continue
        if ! command -v micromamba >/dev/null; then
            echo "Install micromamba first: the tests need a newer $package than apt has." >&2
            return 1
        fi
        as_root "$(command -v micromamba)" create --quiet --yes --channel conda-forge \
            --prefix "/opt/git-dabs-test-tools/$package" "$package"
    done
}
