//! The first format stored a folder's offset as one number, which packed the file and the row.
//!
//! Such offsets are unpacked when they are read. Until the table has
//! [`Feature::SegmentedOffsets`](crate::Feature::SegmentedOffsets), they are packed again when they are written.

use crate::checkpoint::Checkpoints;
use crate::offset::Offset;
use crate::progress::BatchRecord;

/// It is the only kind of source in the first format that has segments.
const PACKED_KIND: &str = "files";

pub(crate) fn pack(offset: &mut Offset) {
    *offset = Offset::at(offset.packed());
}

pub(crate) fn unpack(offset: &mut Offset) {
    let packed = offset.packed();
    *offset = Offset { segment: packed / Offset::SEGMENT_LIMIT, index: packed % Offset::SEGMENT_LIMIT };
}

pub(crate) fn convert_checkpoints(checkpoints: &mut Checkpoints, convert: fn(&mut Offset)) {
    for checkpoint in checkpoints.values_mut().filter(|checkpoint| checkpoint.position.kind == PACKED_KIND) {
        for position in checkpoint.position.streams.values_mut().flat_map(|stream| stream.partitions.values_mut()) {
            convert(&mut position.offset);
            convert(&mut position.origin);
        }
        if let Some(stop) = &mut checkpoint.stop {
            for offset in stop.offsets.values_mut().flat_map(|partitions| partitions.values_mut()) {
                convert(offset);
            }
        }
    }
}

pub(crate) fn convert_batch(batch: &mut BatchRecord, convert: fn(&mut Offset)) {
    if batch.source != PACKED_KIND {
        return;
    }
    for step in &mut batch.moves {
        convert(&mut step.to);
        if let Some(from) = &mut step.from {
            convert(from);
        }
    }
}
