/// The most frequent words, in lower case. Among equals, the first in the alphabet comes first.
pub fn most_frequent(text: &str, limit: usize) -> Vec<(String, usize)> {
    let mut counts = tally(text);
    counts.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    counts.truncate(limit);
    counts
}

fn tally(text: &str) -> Vec<(String, usize)> {
    let mut counts: Vec<(String, usize)> = Vec::new();
    for word in text.split_ascii_whitespace().map(lower) {
        match counts.iter_mut().find(|(known, _)| *known == word) {
            Some((_, count)) => *count += 1,
            None => counts.push((word.into(), 1)),
        }
    }
    counts
}

/// Letters of any alphabet count.
fn lower(word: &str) -> String {
    word.chars().flat_map(char::to_lowercase).collect()
}
