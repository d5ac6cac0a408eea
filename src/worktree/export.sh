# shellcheck shell=sh
# Runs in a helper box. Moves the private git dir from commit "$1" to "$2", whose pack is on stdin.
# The files are already there, since the host committed in the same checkout.
set -eu

git unpack-objects -q

# The index goes first: behind the branch, it would make the box's next commit undo the host's.
# The two-tree form keeps what the box has staged, and fails if that is in the way.
export GIT_WORK_TREE=/dev/shm
git read-tree -m -i "$1" "$2" || git read-tree -m -i "$2"

# The base is read-only, so a HEAD that is on it has to come off.
message='dabs: commit from the host'
git update-ref -m "$message" HEAD "$2" "$1" || git update-ref --no-deref -m "$message" HEAD "$2" "$1"
