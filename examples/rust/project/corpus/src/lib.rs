//! Generates text. No patch touches this crate, so a checkout has to compile it only once.

/// `length` words from a vocabulary of `distinct`. One in 16 starts with a capital.
pub fn text(seed: u64, length: usize, distinct: usize) -> String {
    let mut state = seed;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    let vocabulary: Vec<String> = (0..distinct)
        .map(|number| (0..4 + number % 4).map(|_| (b'a' + below(26) as u8) as char).collect())
        .collect();
    let mut text = String::new();
    for _ in 0..length {
        let start = text.len();
        text.push_str(&vocabulary[below(distinct)]);
        if below(16) == 0 {
            text[start..=start].make_ascii_uppercase();
        }
        text.push(' ');
    }
    text
}
