recipes:
  sh:
    description: a shell in a box on the current folder, whose writes reach it
    image: shell
    command: [sh]
    sources: [{ mount: ., path: /work }]
  wt:
    description: a fresh worktree, with no box
    sources: [{ worktree: . }]
  wtbox:
    description: a shell in a box on a fresh worktree
    image: shell
    command: [sh]
    sources: [{ worktree: ., path: /work }]
  scratch:
    description: a copy of the current folder, with no box
    sources: [{ copy: . }]
  scratchbox:
    description: a shell in a box on a copy of the current folder
    image: shell
    command: [sh]
    sources: [{ copy: ., path: /work }]
