//! `words WORKLOAD` counts generated text. `words` alone counts standard input.

use std::io::Write;
use std::{env, fs, io};

mod count;

fn main() -> io::Result<()> {
    prove_own_binary()?;
    let text = match env::args().nth(1) {
        Some(workload) => {
            let sizes: Vec<usize> = fs::read_to_string(workload)?.split_whitespace().flat_map(str::parse).collect();
            let seed = env::var("REFEREE_SEED").map_or(0, |seed| seed.parse().expect("an integer seed"));
            corpus::text(seed, sizes[0], sizes[1])
        }
        None => io::read_to_string(io::stdin())?,
    };
    for (word, count) in count::most_frequent(&text, 10) {
        println!("{count} {word}");
    }
    Ok(())
}

/// Fails if this binary was compiled from other code than its checkout holds, and otherwise notes the run.
fn prove_own_binary() -> io::Result<()> {
    let compiled = include_str!("count.rs");
    assert!(compiled == fs::read_to_string("src/count.rs")?, "this binary was built from another src/count.rs");
    if let Some(log) = env::var_os("BUILD_LOG") {
        let line = format!("run\t{}\n", env!("CARGO_MANIFEST_DIR"));
        fs::OpenOptions::new().append(true).open(log)?.write_all(line.as_bytes())?;
    }
    Ok(())
}
