//! A position as it is typed on the command line.

use tributary_api::{ConnectFiles, PartitionOffset, Position, PositionType};
use tributary_hudi::streamer::KafkaOffsets;

pub fn parse(text: &str) -> Result<Position, String> {
    let text = text.trim();
    let of_type = Position::of_type;
    if let Some(group) = text.strip_prefix("group:") {
        return Ok(Position { consumer_group: Some(group.into()), ..of_type(PositionType::ConsumerGroup) });
    }
    if let Some(location) = text.strip_prefix("connect-files:") {
        let connect_files = Some(ConnectFiles { location: location.into() });
        return Ok(Position { connect_files, ..of_type(PositionType::ConnectFiles) });
    }
    if let Ok(time) = chrono::DateTime::parse_from_rfc3339(text) {
        return Ok(Position::at_millis(time.timestamp_millis()));
    }
    match text.to_lowercase().as_str() {
        "earliest" => Ok(of_type(PositionType::Earliest)),
        "latest" => Ok(of_type(PositionType::Latest)),
        "streamer" | "hudistreamer" => Ok(of_type(PositionType::HudiStreamer)),
        _ => {
            let topics = text.split(';').map(str::parse).collect::<Result<Vec<KafkaOffsets>, _>>();
            let unknown = "it is none of earliest, latest, streamer, a time such as 2026-03-03T21:00:00Z, group:NAME, \
                           connect-files:LOCATION and topic,0:120,1:98";
            let mut listed = Vec::new();
            for KafkaOffsets { topic, offsets } in topics.map_err(|_| unknown)? {
                for (partition, offset) in offsets {
                    listed.push(PartitionOffset { topic: topic.clone(), partition, offset });
                }
            }
            Ok(Position { offsets: listed, ..of_type(PositionType::Offsets) })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_form() {
        let as_json = |text| serde_json::to_string(&parse(text).unwrap()).unwrap();
        assert_eq!(as_json(" Latest"), r#"{"type":"Latest"}"#);
        assert_eq!(as_json("2026-03-03T22:00:00+01:00"), r#"{"type":"Timestamp","timestamp":"2026-03-03T21:00:00Z"}"#);
        assert_eq!(as_json("group:a:b"), r#"{"type":"ConsumerGroup","consumerGroup":"a:b"}"#);
        assert_eq!(parse("a.b,0:1,1:2;c,0:3").unwrap().offsets.len(), 3);
        for wrong in ["", "1h", "2026-03-03", "a,0:-1"] {
            assert!(parse(wrong).is_err(), "{wrong}");
        }
    }
}
