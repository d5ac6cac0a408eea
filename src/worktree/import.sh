# shellcheck shell=sh
# Runs in a helper box. Prints what the private git dir's refs point at, an empty line, and a pack.
# Stdin names commits that the host has, each after a ^. With "$1" empty, the reflog is left out.
set -eu

branches=$(git for-each-ref --format='%(if)%(symref)%(then)%(else)branch %(objectname) %(refname:strip=2)%(end)' refs/heads)
listing=$(
    if head=$(git rev-parse --quiet --verify HEAD); then
        echo "head $head"
        [ -z "$1" ] || git log --walk-reflogs --max-count=5000 --no-show-signature --format='log %H %gs' HEAD --
    fi
    if git rev-parse --quiet --verify refs/stash >/dev/null; then
        echo "stash $(git rev-parse refs/stash)"
        git log --walk-reflogs --no-show-signature --format='stash %H' refs/stash --
    fi
    printf '%s\n' "$branches" | sed '/^$/d'
)
[ -z "$listing" ] || printf '%s\n' "$listing"
echo

# The host checks that the pack is complete, so a failure in this pipe cannot pass unseen.
{ cat; printf '%s\n' "$listing" | cut -d ' ' -f 2; } |
    git rev-list --objects --ignore-missing --stdin |
    git pack-objects --quiet --stdout --delta-base-offset
