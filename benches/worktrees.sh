# shellcheck shell=bash disable=SC2154
repository worktrees 20000
worktrees 20 15
git-dabs status --json | jq -r '.[].path | @sh "git -C \(.) status --porcelain"' >"$scratch/each"
# Git reads again every file that is as new as its index, until it has written that anew.
sleep 1 && sh "$scratch/each"
compare 'status of 20 worktrees, against git status in each' 0.6 'git-dabs status' "sh $scratch/each" --runs 15

awk 'BEGIN {
    for (n = 0; n < 2000; n++) {
        printf "commit refs/heads/ahead\ncommitter B <b@localhost> %d +0000\ndata 0\n", 1700000001 + n
        if (n == 0) print "from refs/heads/main"
        printf "M 644 inline d%d/e1/f%d\ndata <<END\n%d\nEND\n", n % 40, n % 40 * 500 + 20, n
    }
}' | git fast-import --quiet
git switch --quiet --detach
git branch start
compare 'status with the base 2,000 commits ahead, against level' 2 'git-dabs status' 'git-dabs  status' --runs 15 \
    --prepare 'git branch --force main ahead' --prepare 'git branch --force main start'
git switch --quiet main

git-dabs hook install 2>/dev/null
echo mine >>d1/e0/f500 && git add d1/e0/f500 && sleep 1 && git status >/dev/null
compare 'the pre-commit hook, against git status' 1 .git/hooks/pre-commit 'git status' --runs 50
git-dabs hook uninstall 2>/dev/null
git reset --quiet --hard

# Each run starts from the same 20 reviewed worktrees, one commit each, and a checkout at `start`.
for n in $(seq 20); do
    [ "$n" -le 15 ] || git-dabs up --egress none --worktree "w$n" -- sh -c "echo w$n >>d$n/e0/f$((n * 500)); git commit -qam w$n"
    git-dabs review "w$n" --approve
done 2>/dev/null
seq -f 'git merge --quiet --no-edit dabs/w%g' 20 >"$scratch/merges"
compare 'reconcile 20 worktrees, against 20 git merges' 0.5 'git-dabs reconcile -y' "sh $scratch/merges" --runs 8 \
    --prepare 'git reset --quiet --hard start'
git reset --quiet --hard start
