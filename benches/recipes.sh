# shellcheck shell=bash disable=SC2016
repository recipes 20
for count in 200 2000; do
    echo recipes: >"$count.yaml"
    for n in $(seq "$count"); do
        printf '  r%s:\n    description: recipe %s\n    image: shell\n    command: [sh]\n    sources:\n' "$n" "$n"
        printf '      - {worktree: ., path: /work}\n      - {mkmount: $PROJECT_VOLUME/c%s, path: /cache}\n' "$n"
    done >>"$count.yaml"
done
compare 'check 200 recipes, against git status' 2 'git-dabs check 200.yaml' 'git status' --runs 300
compare 'check 2,000 recipes, against 200' 12 'git-dabs check 2000.yaml' 'git-dabs check 200.yaml' --runs 50
