# shellcheck shell=sh
# Runs in a helper box. Prints what the private git dir's refs point at, an empty line, and a pack.
# "$1" says how much: all, refs (no reflog) or head. "$2" is the base's commit.
# Stdin names commits that the host has, each after a ^, and any others that it wants.
set -eu

reflog() {
    git log --walk-reflogs --max-count=5000 --no-show-signature --format="$1" "$2" --
}

listing=$(
    if head=$(git rev-parse --quiet --verify HEAD); then
        echo "head $head"
        [ "$1" != all ] || reflog 'log %H %gs' HEAD
    fi
    if other=$(git rev-parse --quiet --verify MERGE_HEAD) && [ "$(wc -l <"$GIT_DIR/MERGE_HEAD")" = 1 ]; then
        echo "merging $other"
    fi
    [ "$1" != head ] || exit 0
    if stash=$(git rev-parse --quiet --verify refs/stash); then
        echo "stash $stash"
        reflog 'stash %H' refs/stash
    fi
    git for-each-ref refs/heads \
        --format='%(if)%(symref)%(then)%(else)ref %(objectname) %(refname:strip=1)%(end)'
    git for-each-ref refs/tags --no-merged="$2" \
        --format='ref %(if)%(*objectname)%(then)%(*objectname)%(else)%(objectname)%(end) %(refname:strip=1)'
    for linked in "$GIT_DIR"/worktrees/*/HEAD; do
        linked=${linked#"$GIT_DIR"/}
        [ ! -e "$GIT_DIR/$linked" ] || ! head=$(git rev-parse --quiet --verify "$linked") || echo "ref $head $linked"
    done
)
printf '%s\n' "$listing" | sed '/^$/d'
echo

# The host checks that the pack is complete, so a failure in this pipe cannot pass unseen.
{ cat; printf '%s\n' "$listing" | sed '/^$/d' | cut -d ' ' -f 2; } |
    git rev-list --objects --ignore-missing --stdin |
    git pack-objects --quiet --stdout --delta-base-offset
