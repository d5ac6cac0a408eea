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
