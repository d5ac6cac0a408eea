# shellcheck shell=bash
repository recipes 20
recipes 200 >200.yaml
recipes 2000 >2000.yaml
compare 'check 200 recipes, against git status' 2 'git-dabs check 200.yaml' 'git status' --runs 300
compare 'check 2,000 recipes, against 200' 12 'git-dabs check 2000.yaml' 'git-dabs check 200.yaml' --runs 50
