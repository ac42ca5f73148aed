//! The bloom filter of record keys that Hudi keeps in a base file's footer.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// A false positive costs one read of a key column, so Hudi's 1e-9 would only buy larger footers.
const FALSE_POSITIVE_RATE: f64 = 1e-6;
const HEADER_BYTES: usize = 13;
const MURMUR: u8 = 1;
/// This is far above what any sensible filter has. It means that a footer cannot make a lookup arbitrarily slow.
const MAX_HASHES: u32 = 256;

/// A set of keys that may wrongly claim a key, but never wrongly denies one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BloomFilter {
    hashes: u32,
    bits: u32,
    /// The filters that we write have one row of bits. Hudi's dynamic filters grow more.
    rows: Vec<Vec<u8>>,
}

impl BloomFilter {
    /// Makes an empty filter for about this many keys.
    pub fn with_capacity(keys: usize) -> Self {
        let bits_per_key = -FALSE_POSITIVE_RATE.ln() / std::f64::consts::LN_2.powi(2);
        // Very small filters fall far short of their nominal rate.
        let bits = (keys.max(64) as f64 * bits_per_key).ceil().min(f64::from(i32::MAX)) as u32;
        let hashes = (bits_per_key * std::f64::consts::LN_2).ceil() as u32;
        Self { hashes, bits, rows: vec![vec![0; bits.div_ceil(8) as usize]] }
    }

    /// Adds a key.
    pub fn insert(&mut self, key: &str) {
        for bit in positions(key, self.hashes, self.bits) {
            self.rows[0][bit / 8] |= 1 << (bit % 8);
        }
    }

    /// Returns false only if the key was never added.
    pub fn might_contain(&self, key: &str) -> bool {
        self.rows.iter().any(|row| positions(key, self.hashes, self.bits).all(|bit| row[bit / 8] >> (bit % 8) & 1 == 1))
    }

    /// Returns the memory that its bits take.
    pub fn size_in_bytes(&self) -> usize {
        self.rows.iter().map(Vec::len).sum()
    }

    /// Encodes it as Hudi's simple filter.
    pub(super) fn to_base64(&self) -> String {
        let header = [&(-1_i32).to_be_bytes()[..], &self.hashes.to_be_bytes(), &[MURMUR], &self.bits.to_be_bytes()];
        STANDARD.encode([&header.concat()[..], &self.rows[0]].concat())
    }

    /// Reads a simple or a dynamic filter. It gives `None` for anything else, and then every key may be present.
    pub(super) fn from_base64(text: &str) -> Option<Self> {
        let bytes = STANDARD.decode(text).ok()?;
        let (header, body) = bytes.split_at_checked(HEADER_BYTES)?;
        let number = |at: usize| header[at..].first_chunk().copied().map(u32::from_be_bytes);
        let (hashes, bits) = (number(4)?, number(9)?);
        if number(0)? != u32::MAX || header[8] != MURMUR || hashes > MAX_HASHES || bits == 0 {
            return None;
        }
        let row_bytes = bits.div_ceil(8) as usize;
        let rows = if body.len() == row_bytes {
            vec![body.to_vec()]
        } else {
            // A dynamic filter has three counts, and then each row as a simple filter.
            let rows = body.get(12..)?.chunks_exact(HEADER_BYTES + row_bytes);
            if rows.len() == 0 || !rows.remainder().is_empty() {
                return None;
            }
            rows.map(|row| row[HEADER_BYTES..].to_vec()).collect()
        };
        Some(Self { hashes, bits, rows })
    }
}

/// Returns the bits that stand for a key. Each hash seeds the next.
fn positions(key: &str, hashes: u32, bits: u32) -> impl Iterator<Item = usize> {
    (0..hashes).scan(0, move |seed, _| {
        *seed = murmur(key.as_bytes(), *seed);
        Some((seed.cast_signed().unsigned_abs() % bits) as usize)
    })
}

/// Computes MurmurHash2 as Hudi does: the tail's bytes are sign-extended, and in the reverse of the usual order.
fn murmur(bytes: &[u8], seed: u32) -> u32 {
    const MIX: u32 = 0x5bd1_e995;
    let mut hash = seed ^ bytes.len() as u32;
    let (words, tail) = bytes.as_chunks::<4>();
    for word in words {
        let word = u32::from_le_bytes(*word).wrapping_mul(MIX);
        hash = hash.wrapping_mul(MIX) ^ (word ^ word >> 24).wrapping_mul(MIX);
    }
    if !tail.is_empty() {
        for (index, byte) in tail.iter().rev().enumerate() {
            hash ^= (i32::from(byte.cast_signed()) << (8 * index)).cast_unsigned();
        }
        hash = hash.wrapping_mul(MIX);
    }
    hash = (hash ^ hash >> 13).wrapping_mul(MIX);
    hash ^ hash >> 15
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_filter_finds_its_keys_and_few_others() {
        let mut filter = BloomFilter::with_capacity(1000);
        (0..1000).for_each(|key| filter.insert(&format!("é{key}")));
        let stored = BloomFilter::from_base64(&filter.to_base64()).unwrap();
        assert!((0..1000).all(|key| stored.might_contain(&format!("é{key}"))));
        assert!((1000..11_000).filter(|key| stored.might_contain(&format!("é{key}"))).count() < 3);
    }

    #[test]
    fn a_damaged_filter_is_not_used() {
        let text = BloomFilter::with_capacity(10).to_base64();
        for damaged in ["", "!", &text[..text.len() - 8], &text[4..]] {
            assert_eq!(BloomFilter::from_base64(damaged), None);
        }
    }
}
