# The stages have the names that every version of pre-commit knows. The newer ones came with 3.2.
- id: dabs-commit
  name: no unreviewed dabs worktree in the commit
  entry: git-hooks/pre-commit
  language: script
  stages: [commit, merge-commit]
  always_run: true
  pass_filenames: false
- id: dabs-push
  name: no unreviewed dabs worktree in the push
  entry: git-hooks/pre-push
  language: script
  stages: [push]
  always_run: true
  pass_filenames: false
