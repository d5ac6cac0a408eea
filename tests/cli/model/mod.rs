//! A model test: the built program is driven through random sequences of work and accidents.
//!
//! The model is a list of *pieces* of work, each a file with a name of its own. After every step, each
//! piece must be on the base, in a worktree or in an undo entry, and none may be on the base unreviewed.
//! A seed decides the steps. Where a kill strikes also depends on how fast the machine is.

mod checks;
mod kills;
mod steps;

use std::num::NonZero;
use std::sync::atomic::{AtomicU64, Ordering};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use self::steps::Step;
use crate::world::{World, tools};

const STEPS: usize = 12;

struct Model {
    world: World,
    /// The start of every script, which chooses the program.
    path: String,
    random: TestRng,
    base: String,
    pieces: Vec<Piece>,
    /// The user's own files that an amend has taken out of the base.
    dropped: Vec<String>,
    /// The ids of the worktrees, as the last check found them.
    worktrees: Vec<String>,
    names_used: usize,
    /// The scripts so far, for the report of a failure.
    log: Vec<String>,
}

struct Piece {
    file: String,
    /// The id of the worktree that it was made in.
    worktree: String,
    /// The step that should have made it was killed or failed, and no check has seen it yet.
    is_doubtful: bool,
    is_reviewed: bool,
}

impl Model {
    fn new(seed: u64, path: &str) -> Self {
        let world = World::new();
        world.ok("commit .gitignore '*.note'");
        let bytes = [seed.to_le_bytes(), [1; 8], [2; 8], [3; 8]].concat();
        Self {
            world,
            path: path.into(),
            random: TestRng::from_seed(RngAlgorithm::ChaCha, &bytes),
            base: "main".into(),
            pieces: Vec::new(),
            dropped: Vec::new(),
            worktrees: Vec::new(),
            names_used: 0,
            log: Vec::new(),
        }
    }

    fn below(&mut self, limit: usize) -> usize {
        self.random.next_u32() as usize % limit
    }

    fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// Takes `steps`, and then undoes all that can be undone. Returns what went wrong, with the scripts.
    fn play(mut self, steps: impl Fn(&mut Self, usize) -> Option<Step>) -> Result<(), String> {
        let mut play = || {
            for number in 0.. {
                let Some(step) = steps(&mut self, number) else { break };
                self.take(step);
                self.check()?;
            }
            self.check_that_undo_brings_all_back()
        };
        play().map_err(|why| format!("{why}\n--- after\n{}", self.log.join("\n")))
    }
}

fn random_sequence(seed: u64, path: &str) -> Result<(), String> {
    Model::new(seed, path).play(|model, number| (number < STEPS).then(|| model.random_step()))
}

/// `scripts/model-test` sets the variables, to run other seeds than these.
#[test]
fn random_sequences_keep_the_promises() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, count) = (number("DABS_MODEL_FIRST", 0), number("DABS_MODEL_COUNT", 24));
    let next = AtomicU64::new(first);
    let work = || -> Vec<String> {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let failure = |seed| {
            let report = format!("seed {seed}: {}", random_sequence(seed, "").err()?);
            eprintln!("{report}\n");
            Some(format!("{seed}"))
        };
        seeds.take_while(|seed| *seed < first + count).filter_map(failure).collect()
    };
    let failed: Vec<_> = std::thread::scope(|scope| {
        // Much of a sequence is waiting.
        let threads = std::thread::available_parallelism().map_or(1, NonZero::get) + 1;
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let strikes = kills::STRIKES.load(Ordering::Relaxed);
    eprintln!("{count} sequences of {STEPS} steps, with {strikes} kills");
    assert!(strikes > 0 || count < 20, "no kill struck");
    assert!(failed.is_empty(), "of {count} sequences, those with these seeds failed: {}", failed.join(" "));
}

/// The model can fail: version 0.1.0 lost an uncommitted file when a failed `rm` was run again.
#[test]
fn it_finds_the_retried_rm_of_0_1_0() {
    let steps =
        |_: &mut Model, number: usize| [Step::Cut, Step::EditInBox, Step::RetriedRm].get(number).copied();
    let failure =
        Model::new(0, &format!("PATH={}:$PATH; ", tools("git-dabs-0.1.0"))).play(steps).unwrap_err();
    assert!(failure.starts_with("lost: piece-1\n"), "{failure}");
    assert_eq!(Model::new(0, "").play(steps), Ok(()));
}
