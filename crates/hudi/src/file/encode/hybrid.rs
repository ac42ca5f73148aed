//! Parquet's mix of runs and bit-packing, for levels and dictionary indices.

/// Values are packed eight at a time.
const GROUP: usize = 8;
/// A packed run has at most this many groups, as in Java, so that its header is one byte.
const MAX_GROUPS: usize = 63;

/// Appends levels, with their length in bytes in front.
pub(super) fn encode_levels(levels: &[u8], highest: u8, out: &mut Vec<u8>) {
    let start = out.len() + 4;
    out.resize(start, 0);
    encode(levels, width_of(highest.into()), out);
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_le_bytes());
}

/// Appends dictionary indices, with their width in bits in front.
pub(super) fn encode_indices(indices: &[u32], out: &mut Vec<u8>) {
    let width = width_of(indices.iter().fold(1, |bits, index| bits | index));
    out.push(width as u8);
    encode(indices, width, out);
}

/// Appends `width` bits of each value, of which the lowest come first. The last byte is filled with zeros.
pub(super) fn pack<T: Copy + Into<u32>>(values: &[T], width: u32, out: &mut Vec<u8>) {
    let (mut held, mut bits) = (0_u64, 0);
    for &value in values {
        held |= u64::from(value.into()) << bits;
        bits += width;
        if bits >= 32 {
            out.extend_from_slice(&(held as u32).to_le_bytes());
            (held, bits) = (held >> 32, bits - 32);
        }
    }
    out.extend_from_slice(&held.to_le_bytes()[..bits.div_ceil(8) as usize]);
}

fn encode<T: Copy + Eq + Into<u32>>(mut values: &[T], width: u32, out: &mut Vec<u8>) {
    // A fold has no early exit, so the compiler compares the whole group at once.
    let repeats = |group: &[T], value: T| group.iter().fold(true, |all, it| all & (*it == value));
    while let Some(&first) = values.first() {
        let equal_groups = values.chunks(GROUP).take_while(|group| repeats(group, first)).count();
        if equal_groups > 0 {
            let count = values.len().min(equal_groups * GROUP);
            put_varint(count << 1, out);
            out.extend_from_slice(&first.into().to_le_bytes()[..width.div_ceil(8) as usize]);
            values = &values[count..];
        } else {
            let groups = values.chunks(GROUP).take(MAX_GROUPS).take_while(|group| !repeats(group, group[0])).count();
            let count = values.len().min(groups * GROUP);
            put_varint(groups << 1 | 1, out);
            let end = out.len() + groups * width as usize;
            pack(&values[..count], width, out);
            out.resize(end, 0);
            values = &values[count..];
        }
    }
}

fn width_of(highest: u32) -> u32 {
    u32::BITS - highest.leading_zeros()
}

fn put_varint(mut number: usize, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}
