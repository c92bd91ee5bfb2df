//! Seeded mutation of valid inputs, for the tests of parsers. A case's number is its seed, so every run
//! tries the same inputs, and a longer run goes on where a shorter one ends.

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use fastrand::Rng;

const CASES_VARIABLE: &str = "DULY_FUZZ_CASES";
const CASES: u64 = 2000;
/// How long one case may take, on a machine that is busy too.
const PATIENCE: Duration = Duration::from_secs(10);
/// The most that one repetition adds: enough to overflow a stack that grows with the input.
const MAX_REPEAT: usize = 1 << 16;

/// What parsers treat specially, and numbers at the edges of their types, with spaces between them.
const WORDS: &str = "\0 \t \n \r\n \u{feff} \u{a0} é 😀 \\ \\u \\uD83D \" ' [ ] { } ${ % = : ; , . - + # null 0 -1 \
                     1e999 2147483648 4294967296 9223372036854775807 9223372036854775808 18446744073709551615";

/// Calls `check` with each of the samples, and then with mutations of them: 2,000 cases in all, or as many
/// as `DULY_FUZZ_CASES` says. A case that panics or takes ten seconds fails the test, and is printed.
pub fn fuzz(samples: &[impl AsRef<[u8]>], mut check: impl FnMut(&[u8])) {
    let samples: Vec<_> = samples.iter().map(AsRef::as_ref).collect();
    let cases = std::env::var(CASES_VARIABLE).map_or(Ok(CASES), |cases| cases.parse());
    let cases = cases.expect("DULY_FUZZ_CASES is a whole number");
    let (words, current): (Vec<_>, _) = (WORDS.split(' ').chain([" "]).collect(), AtomicU64::new(0));
    let input = |case| make(&samples, &words, case);
    let describe = |case| format!("case {case}: \"{:.2000}\"", input(case).escape_ascii().to_string());
    std::thread::scope(|scope| {
        let (running, ended) = mpsc::channel::<()>();
        let (current, describe) = (&current, &describe);
        scope.spawn(move || {
            let mut last = None;
            while ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                let case = current.load(Relaxed);
                if last.replace(case) == Some(case) {
                    // A thread cannot be ended, and the harness would keep what `eprintln` says.
                    let _ = writeln!(std::io::stderr(), "over {PATIENCE:?} on {}", describe(case));
                    std::process::abort();
                }
            }
            if current.load(Relaxed) < cases {
                eprintln!("failed on {}", describe(current.load(Relaxed)));
            }
        });
        for case in 0..cases {
            check(&input(case));
            current.store(case + 1, Relaxed);
        }
        drop(running);
    });
}

/// [`fuzz`] for a parser of text.
pub fn fuzz_text(samples: &[impl AsRef<[u8]>], mut check: impl FnMut(&str)) {
    fuzz(samples, |bytes| check(&String::from_utf8_lossy(bytes)));
}

fn make(samples: &[&[u8]], words: &[&str], case: u64) -> Vec<u8> {
    let mut bytes = samples[(case % samples.len() as u64) as usize].to_vec();
    let mut rng = Rng::with_seed(case);
    let changes = if case < samples.len() as u64 { 0 } else { *pick(&mut rng, &[1, 1, 1, 2, 2, 3, 5, 8]) };
    for _ in 0..changes {
        let part = span(&mut rng, bytes.len());
        let own = bytes[part.clone()].to_vec();
        let new = match rng.u8(..8) {
            0 => Vec::new(),
            1 => own.iter().map(|byte| byte ^ (1 << rng.u8(..8))).collect(),
            2 => own.iter().map(|_| rng.u8(..)).collect(),
            3 => pick(&mut rng, words).as_bytes().into(),
            4 => [pick(&mut rng, words).as_bytes(), &own].concat(),
            5 => {
                let other = pick(&mut rng, samples);
                other[span(&mut rng, other.len())].into()
            }
            6 => {
                let most = if rng.u8(..32) == 0 { MAX_REPEAT / own.len().max(1) } else { 3 };
                own.repeat(rng.usize(2..=most.max(2)))
            }
            _ => {
                bytes.truncate(part.end);
                own
            }
        };
        bytes.splice(part, new);
    }
    bytes
}

/// A part of `length` bytes, which is most often short.
fn span(rng: &mut Rng, length: usize) -> std::ops::Range<usize> {
    let (start, most) = (rng.usize(..=length), *pick(rng, &[1, 1, 1, 4, 16, 64]));
    start..length.min(start + rng.usize(1..=most))
}

fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}
