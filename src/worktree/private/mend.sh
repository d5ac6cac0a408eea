# shellcheck shell=sh
# Runs in a helper box, and makes the private git dir one that git can use. It keeps all that works.
#
# "$1" is a folder with a fresh git dir, and with the lists `known-refs` and `known-stashes` of what the
# host has imported. "$2" is `idle` if no git of a box's can be at work. Stdin is a pack of those commits.
set -eu
fresh=$1
cd "$GIT_DIR"

is_file() { [ -f "$1" ] && [ ! -L "$1" ] && [ -s "$1" ]; }
replace() {
    rm -rf "./$1"
    mkdir -p "$(dirname "$1")"
    cp -P "$fresh/$1" "$1"
}
# Git reads a config file even when the repository is one that it would refuse.
configure() { (cd / && env -u GIT_DIR -u GIT_WORK_TREE git config --file "$OLDPWD/config" "$@"); }

chmod -R u+rwX .
rm -rf commondir
for folder in info logs objects objects/info objects/pack refs refs/heads refs/tags refs/worktree; do
    if [ -L $folder ] || [ ! -d $folder ]; then rm -f $folder && mkdir $folder; fi
done
if [ "$2" = idle ]; then
    find . -name '*.lock' ! -type d -delete
    # A power cut leaves files empty.
    find objects refs -type f -empty -delete
fi

lost_refs=false
[ -L refs/worktree/base ] || { lost_refs=true && replace refs/worktree/base; }
grep -qsxFf "$fresh/objects/info/alternates" objects/info/alternates || replace objects/info/alternates
{ is_file HEAD && grep -qE '^(ref: refs/|[0-9a-f]{40})' HEAD; } || replace HEAD
for name in shallow info/exclude info/attributes info/sparse-checkout; do
    [ -e $name ] || [ ! -e "$fresh/$name" ] || replace $name
done
{ is_file config && configure --list >/dev/null; } || replace config
configure --unset extensions.objectFormat sha1 || true
git rev-parse --git-dir >/dev/null || replace config
{ [ -f packed-refs ] && git for-each-ref --count=1 --format=x >/dev/null; } || { lost_refs=true && replace packed-refs; }

git unpack-objects -q

broken=$(git for-each-ref --format='%(objectname)' | git cat-file --batch-check | sed -n 's/ missing$//p' | sort -u)
for id in $broken; do
    lost_refs=true
    git for-each-ref --format='%(objectname) %(refname)' | sed -n "s/^$id //p" | xargs -n 1 git update-ref --no-deref -d
done
git symbolic-ref --quiet HEAD >/dev/null || git cat-file -e HEAD || replace HEAD
if cmp -s HEAD "$fresh/HEAD" && ! git rev-parse --quiet --verify HEAD >/dev/null; then lost_refs=true; fi

if $lost_refs; then
    (cd "$fresh" && find refs -type f) | while read -r name; do
        git rev-parse --quiet --verify "$name" >/dev/null || replace "$name"
    done
    while read -r id name; do
        git rev-parse --quiet --verify "$name" >/dev/null || git update-ref "$name" "$id" || true
    done <"$fresh/known-refs"
    if ! git rev-parse --quiet --verify refs/stash >/dev/null; then
        while read -r id; do
            git update-ref --create-reflog -m "$(git log -1 --format=%s "$id")" refs/stash "$id"
        done <"$fresh/known-stashes"
    fi
fi

if ! is_file index || ! git ls-files >/dev/null; then
    rm -rf index
    git read-tree HEAD || git read-tree --empty
fi
