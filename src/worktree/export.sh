# shellcheck shell=sh
# Runs in a helper box, and does in the private git dir what has been done in the checkout on the host.
# The files are already there. Stdin is a pack of the objects that this needs. The arguments are one of:
#
#   move FROM TO                       the branch has moved
#   begin-merge OTHER TREE FOLDER      a merge of OTHER has stopped at TREE, and FOLDER has its details
#   end-merge                          that merge was aborted
set -eu

git unpack-objects -q

markers='MERGE_HEAD MERGE_MODE MERGE_MSG AUTO_MERGE CHERRY_PICK_HEAD REVERT_HEAD'
# shellcheck disable=SC2086 # One word a file.
end_operation() { (cd "$GIT_DIR" && rm -f $markers); }

case $1 in
move)
    # The index goes first: behind the branch, it would make the box's next commit undo the host's.
    # The two-tree form keeps what the box has staged, and fails if that is in the way.
    { [ ! -e "$GIT_DIR/MERGE_HEAD" ] && git read-tree -m -i "$2" "$3" 2>/dev/null; } || git read-tree --reset -i "$3"
    end_operation
    # The base is read-only, so a HEAD that is on it has to come off.
    message='dabs: commit from the host'
    git update-ref -m "$message" HEAD "$3" "$2" || git update-ref --no-deref -m "$message" HEAD "$3" "$2"
    ;;
begin-merge)
    git read-tree --reset -i "$3"
    git update-index -z --index-info <"$4/conflicts"
    cat "$4/message" >"$GIT_DIR/MERGE_MSG"
    echo "$2" >"$GIT_DIR/MERGE_HEAD"
    ;;
end-merge)
    git read-tree --reset -i HEAD
    end_operation
    ;;
esac
