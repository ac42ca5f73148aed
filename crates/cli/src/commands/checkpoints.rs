//! `tributary checkpoints`

use anyhow::Result;
use serde_json::{Value, json};
use tributary_commit::{Checkpoint, Checkpoints, TopicPosition, read_checkpoints};
use tributary_hudi::Storage;

use crate::arguments::{Format, Tool};
use crate::output;

pub async fn print(storage: &Storage, tool: Option<Tool>, format: Format) -> Result<()> {
    let checkpoints = read_checkpoints(storage).await?;
    let topics = || {
        checkpoints.iter().flat_map(|(writer_id, checkpoint)| {
            checkpoint.kafka().topics.iter().map(move |(name, topic)| (writer_id, name, for_streamer(name, topic)))
        })
    };
    match (tool, format) {
        (None, Format::Text) => Ok(output::print(&as_table(&checkpoints))?),
        (None, Format::Json) => output::print_json(&checkpoints.iter().map(as_json).collect::<Value>()),
        (Some(Tool::Streamer), Format::Text) => {
            Ok(output::print(&topics().map(|(.., value)| value + "\n").collect::<String>())?)
        }
        (Some(Tool::Streamer), Format::Json) => {
            let entries =
                topics().map(|(id, topic, value)| json!({"writerId": id, "topic": topic, "checkpoint": value}));
            output::print_json(&entries.collect::<Value>())
        }
    }
}

fn for_streamer(name: &str, topic: &TopicPosition) -> String {
    let offsets = topic.partitions.iter().map(|(partition, position)| format!(",{partition}:{}", position.offset));
    format!("{name}{}", offsets.collect::<String>())
}

fn as_table(checkpoints: &Checkpoints) -> String {
    let mut rows = Vec::new();
    for (writer_id, checkpoint) in checkpoints {
        for (name, topic) in &checkpoint.kafka().topics {
            rows.extend(topic.partitions.iter().map(|(partition, position)| {
                let (batch, time) = (checkpoint.batch.to_string(), time(checkpoint, "%FT%TZ"));
                [writer_id.clone(), name.clone(), partition.to_string(), position.offset.to_string(), batch, time]
            }));
        }
    }
    output::table(["WRITER", "TOPIC", "PARTITION", "OFFSET", "BATCH", "LAST COMMIT"], rows)
}

fn as_json((writer_id, checkpoint): (&String, &Checkpoint)) -> Value {
    let topics = checkpoint.kafka().topics.iter().map(|(name, topic)| {
        let partitions = topic.partitions.iter().map(|(number, at)| json!({"partition": number, "offset": at.offset}));
        json!({"name": name, "id": topic.id, "partitions": partitions.collect::<Value>()})
    });
    json!({
        "writerId": writer_id,
        "batch": checkpoint.batch,
        "instant": checkpoint.instant,
        "time": time(checkpoint, "%FT%T%.3fZ"),
        "clusterId": checkpoint.kafka().cluster_id,
        "topics": topics.collect::<Value>(),
    })
}

fn time(checkpoint: &Checkpoint, format: &str) -> String {
    checkpoint.completed.to_datetime().format(format).to_string()
}
