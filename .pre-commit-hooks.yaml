- id: dabs-commit
  name: no unreviewed dabs worktree in the commit
  entry: git-hooks/pre-commit
  language: script
  stages: [pre-commit, pre-merge-commit]
  always_run: true
  pass_filenames: false
- id: dabs-push
  name: no unreviewed dabs worktree in the push
  entry: git-hooks/pre-push
  language: script
  stages: [pre-push]
  always_run: true
  pass_filenames: false
