//! Finds where a JSON string or a run of digits ends, many bytes at a time. A loop over single bytes spends most of
//! its time on the mispredicted branch that ends it.

use wide::u8x16;

const LANES: usize = 16;
const ONES: u64 = u64::MAX / 255;
const POWERS_OF_TEN: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// Returns the index of the next quote, backslash or control character, or else the end.
#[inline(always)]
pub(crate) fn end_of_plain_text(bytes: &[u8], mut at: usize) -> usize {
    while let Some(block) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        match stops_in(block) {
            0 => at += LANES,
            stops => return at + stops.trailing_zeros() as usize,
        }
    }
    let left = bytes.len().saturating_sub(at);
    at + match bytes.last_chunk() {
        Some(block) => ((stops_in(block) | 1 << LANES) >> (LANES - left)).trailing_zeros() as usize,
        None => bytes.iter().skip(at).take_while(|byte| !matches!(byte, b'"' | b'\\' | ..0x20)).count(),
    }
}

/// Returns a bit for each byte, which is set for those that end plain text.
#[inline(always)]
fn stops_in(block: &[u8; LANES]) -> u32 {
    let block = u8x16::from_array(*block);
    let is_control = block.min(u8x16::splat(0x1f)).simd_eq(block);
    (is_control | block.simd_eq(u8x16::splat(b'"')) | block.simd_eq(u8x16::splat(b'\\'))).to_bitmask()
}

/// Appends the digits at `start` to `value`, which may wrap, and returns where they end. There must be one.
#[inline(always)]
pub(crate) fn read_digits(bytes: &[u8], start: usize, value: &mut u64) -> Option<usize> {
    let mut end = start;
    while let Some(word) = bytes.get(end..).and_then(<[u8]>::first_chunk) {
        let digits = u64::from_le_bytes(*word) ^ (ONES * u64::from(b'0'));
        // The lowest byte that is marked is truly above 9. Higher ones may be marked by its carry.
        let count = ((digits.wrapping_add(ONES * 0x76) | digits) & ONES << 7).trailing_zeros() / 8;
        let number = number_of(digits.unbounded_shl(64 - 8 * count));
        *value = value.wrapping_mul(POWERS_OF_TEN[count as usize]).wrapping_add(number);
        end += count as usize;
        if count < 8 {
            return (end > start).then_some(end);
        }
    }
    while let Some(digit @ ..10) = bytes.get(end).map(|byte| byte.wrapping_sub(b'0')) {
        *value = value.wrapping_mul(10).wrapping_add(digit.into());
        end += 1;
    }
    (end > start).then_some(end)
}

/// Each byte is a digit's value, and the lowest byte comes first. Neighbours are joined in three rounds.
#[inline(always)]
fn number_of(digits: u64) -> u64 {
    let twos = (digits.wrapping_mul(1 + (10 << 8)) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos.wrapping_mul(1 + (100 << 16)) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(1 + (10_000 << 32)) >> 32
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every byte value, after every number of `filler` bytes, in texts that end anywhere in a block.
    fn texts(filler: &[u8]) -> impl Iterator<Item = (Vec<u8>, usize)> {
        let indexes = (0..36).flat_map(|length| (0..=length).map(move |index| (length, index)));
        indexes.flat_map(move |(length, index)| {
            (0..=u8::MAX).map(move |byte| {
                let mut text: Vec<u8> = filler.iter().cycle().skip(index).take(length).copied().collect();
                if let Some(changed) = text.get_mut(index) {
                    *changed = byte;
                }
                (text, usize::from(byte) % (length + 1))
            })
        })
    }

    #[test]
    fn text_ends_where_a_loop_over_its_bytes_ends_it() {
        for (text, middle) in texts(b"a !#[]\x7f\x80\xff") {
            for start in [0, middle] {
                let plain = text[start..].iter().take_while(|byte| **byte >= b' ' && !b"\"\\".contains(byte)).count();
                assert_eq!(end_of_plain_text(&text, start), start + plain, "{text:?} from {start}");
            }
        }
    }

    #[test]
    fn digits_are_read_as_a_loop_over_them_reads_them() {
        for (text, middle) in texts(b"9081726354999999999") {
            for start in [0, middle] {
                let digits = text[start..].iter().take_while(|byte| byte.is_ascii_digit());
                let end = Some(start + digits.clone().count()).filter(|end| *end > start);
                let expected = digits.fold(7_u64, |sum, byte| sum.wrapping_mul(10).wrapping_add((byte - b'0').into()));
                let mut value = 7;
                assert_eq!((read_digits(&text, start, &mut value), value), (end, expected), "{text:?} from {start}");
            }
        }
    }
}
