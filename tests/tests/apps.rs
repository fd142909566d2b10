//! The quick rungs of the ladder of packaged programs. `cargo xtask apps` runs the rest too.

use libtest_mimic::{Arguments, Trial};
use zluda_tests::apps::LADDER;

fn main() {
    let trials = LADDER.iter().filter(|rung| rung.is_quick).map(|rung| {
        Trial::test(rung.name, || rung.climb().map(drop).map_err(|why| format!("{why:#}").into()))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}
