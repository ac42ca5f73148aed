//! Tests of how a Hudi Streamer job's settings become manifests.

use super::*;

const TABLE: &str = r#"
    hoodie.table.name=events
    hoodie.table.version=9
    hoodie.table.timeline.timezone=UTC
    hoodie.table.recordkey.fields=id
    hoodie.table.partition.fields=city
    hoodie.table.ordering.fields=ts
    hoodie.record.merge.mode=EVENT_TIME_ORDERING
    hoodie.table.create.schema={"type": "record", "name": "r", "fields": [{"name": "id", "type": "string"}, \
        {"name": "ts", "type": "long"}, {"name": "city", "type": "string"}]}
"#;

/// The specs of the table and its writer. `table` and `job` have their settings apart by spaces.
async fn imported(table: &str, job: &str) -> Result<[Value; 2]> {
    let folder = tempfile::tempdir().unwrap();
    let spec = serde_json::from_value(json!({"location": format!("file://{}", folder.path().display())})).unwrap();
    let storage = crate::stores::Stores::of(&spec, |_| unreachable!())?.table()?;
    storage.put(tributary_hudi::properties::PATH, format!("{TABLE}\n{}", table.replace(' ', "\n"))).await?;
    let job = format!("hoodie.streamer.source.kafka.topic=web\n{}", job.replace(' ', "\n"));
    let Import { manifests, .. } = import(&storage, Properties::parse(&job), None).await?;
    Ok([0, 1].map(|place| manifests[place]["spec"].clone()))
}

#[tokio::test]
async fn each_index_of_hudis_keeps_its_scope() {
    let (local, global) = (json!({"type": "Simple"}), json!({"type": "Simple", "scope": "Global"}));
    let cases = [
        (&["SIMPLE", "BLOOM", "RECORD_LEVEL_INDEX"][..], local),
        (&["GLOBAL_SIMPLE", "global_bloom", "RECORD_INDEX", "GLOBAL_RECORD_LEVEL_INDEX", "HBASE"], global),
        (&["BUCKET"], json!({"type": "Bucket", "buckets": 256})),
    ];
    for (kinds, index) in cases {
        for setting in kinds.iter().map(|kind| format!("hoodie.index.type={kind}")) {
            assert_eq!(imported("", &setting).await.unwrap()[0]["index"], index, "{setting}");
            assert_eq!(imported(&setting, "").await.unwrap()[0]["index"], index, "{setting}");
        }
    }
}

#[tokio::test]
async fn a_setting_that_decides_rows_is_refused_by_name_and_without_its_value() {
    let jobs = [
        "hoodie.index.type=hunter2",
        "hoodie.index.type=FLINK_STATE",
        "hoodie.index.class=com.example.hunter2",
        "hoodie.index.bucket.engine=CONSISTENT_HASHING hoodie.index.type=BUCKET",
        "hoodie.bucket.index.num.buckets=hunter2 hoodie.index.type=BUCKET",
        "hoodie.bucket.index.partition.expressions=hunter2,4",
        "hoodie.bloom.index.update.partition.path=false hoodie.index.type=GLOBAL_BLOOM",
        "hoodie.datasource.write.operation=insert_overwrite",
        "hoodie.datasource.write.operation=delete",
        "hoodie.datasource.write.insert.drop.duplicates=true",
        "hoodie.combine.before.insert=true hoodie.datasource.write.operation=insert",
        "hoodie.datasource.write.recordkey.field=id,city",
        "hoodie.datasource.write.partitionpath.field=ts",
        "hoodie.datasource.write.partitionpath.urlencode=true",
        "hoodie.datasource.write.keygenerator.class=org.apache.hudi.keygen.GlobalDeleteKeyGenerator",
        "hoodie.datasource.write.precombine.field=hunter2",
        "hoodie.payload.ordering.field=hunter2",
        "hoodie.payload.delete.field=op",
        "hoodie.datasource.write.payload.class=org.apache.hudi.common.model.PartialUpdateAvroPayload",
        "hoodie.compaction.payload.class=com.example.DefaultHoodieRecordPayload",
        "hoodie.write.record.merge.mode=CUSTOM",
        "hoodie.write.record.merge.mode=COMMIT_TIME_ORDERING",
        "hoodie.write.record.merge.custom.implementation.classes=org.apache.hudi.DefaultSparkRecordMerger,hunter2",
        "hoodie.deltastreamer.transformer.sql=hunter2",
        "hoodie.streamer.source.json.kafka.processor.class=hunter2",
        "hoodie.streamer.source.kafka.append.offsets=true",
        "hoodie.streamer.checkpoint.force.skip=true",
        "hoodie.streamer.ingestion.shop.events.configFile=hunter2",
        "auto.offset.reset=group",
    ];
    for job in jobs {
        let message = imported("", job).await.expect_err(job).message;
        assert!(message.contains(&format!("- {}: ", job.split('=').next().unwrap())), "{job}: {message}");
        assert!(!message.contains("hunter2") && message.matches("\n- ").count() == 1, "{job}: {message}");
    }
    let unknown = imported("hoodie.table.metadata.partitions=files,record_index", "").await.unwrap_err();
    assert!(unknown.message.contains("hoodie.index.type: it is not given"), "{unknown}");
}

#[tokio::test]
async fn settings_that_ask_for_what_we_do_are_taken() {
    let job = "hoodie.datasource.write.recordkey.field=id hoodie.datasource.write.partitionpath.field=city:SIMPLE \
               hoodie.datasource.write.keygenerator.class=org.apache.hudi.keygen.CustomKeyGenerator \
               hoodie.datasource.write.keygenerator.consistent.logical.timestamp.enabled=true \
               hoodie.datasource.write.payload.class=org.apache.hudi.common.model.DefaultHoodieRecordPayload \
               hoodie.datasource.write.hive_style_partitioning=FALSE hoodie.payload.ordering.field=ts \
               hoodie.payload.event.time.field=ts hoodie.write.record.merge.mode=EVENT_TIME_ORDERING \
               hoodie.datasource.write.insert.drop.duplicates=false hoodie.index.bucket.engine=SIMPLE \
               hoodie.logfile.data.block.format=parquet auto.offset.reset=group group.id=lake";
    let [table, writer] = imported("", job).await.unwrap();
    assert_eq!((&table["orderingFields"], &table["files"]["logFormat"]), (&json!(["ts"]), &json!("Parquet")));
    assert_eq!(writer["startFrom"], json!({"type": "ConsumerGroup", "consumerGroup": "lake"}));

    let inserts = format!("{job} hoodie.datasource.write.operation=BULK_INSERT");
    assert_eq!(imported("", &inserts).await.unwrap()[0]["writeMode"], "Append");
}
