// Each function allocates through Rust's library. Only `leak` keeps its block.
use std::collections::HashMap;

#[inline(never)]
fn make_numbers(count: u64) -> Vec<u64> {
    (0..count).collect()
}

#[inline(never)]
fn index_words(count: u64) -> HashMap<String, u64> {
    let mut index = HashMap::new();
    for number in 0..count {
        index.insert(format!("word {}", number), number);
    }
    index
}

#[inline(never)]
fn leak() -> &'static [u8] {
    vec![1; 4321].leak()
}

fn main() {
    println!("{} {} {:p}", make_numbers(1000).len(), index_words(100).len(), leak());
}
