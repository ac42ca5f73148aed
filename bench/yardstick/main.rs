//! Copies a topic of JSON to one Parquet file with stock rdkafka, arrow-json and parquet: no Hudi columns, no routing
//! and no commits. It has Tributary's allocator, and prefetches without pausing.
//!
//! `yardstick BROKERS TOPIC PARTITIONS RECORDS AVRO_SCHEMA_FILE OUTPUT_FILE`

#[cfg(target_os = "linux")]
#[path = "../../crates/cli/src/allocator.rs"]
mod allocator;

use std::fs::{self, File};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use arrow::json::ReaderBuilder;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use tributary_hudi::schema::TableSchema;

const BATCH_ROWS: usize = 8192;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, topic, partitions, records, schema, output] = &arguments[..] else {
        bail!("usage: yardstick BROKERS TOPIC PARTITIONS RECORDS AVRO_SCHEMA_FILE OUTPUT_FILE");
    };
    let consumer: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", brokers)
        .set("group.id", "yardstick")
        .set("enable.auto.commit", "false")
        .set("fetch.queue.backoff.ms", "10")
        .create()?;
    let mut assignment = TopicPartitionList::new();
    (0..partitions.parse()?).try_for_each(|it| assignment.add_partition_offset(topic, it, Offset::Beginning))?;
    consumer.assign(&assignment)?;

    let schema = TableSchema::parse(&fs::read_to_string(schema)?)?.arrow();
    let mut decoder = ReaderBuilder::new(schema.clone()).with_batch_size(BATCH_ROWS).build_decoder()?;
    let properties = WriterProperties::builder().set_compression(Compression::ZSTD(Default::default())).build();
    let mut writer = ArrowWriter::try_new(File::create(output)?, schema, Some(properties))?;
    let records: usize = records.parse()?;
    for number in 1..=records {
        let message = consumer.poll(Duration::from_secs(30)).context("the topic has too few records")??;
        decoder.decode(message.payload().unwrap_or_default())?;
        if (number % BATCH_ROWS == 0 || number == records)
            && let Some(batch) = decoder.flush()?
        {
            writer.write(&batch)?;
        }
    }
    writer.close()?;
    Ok(())
}
