//! Tests of how manifests are read and refused.

use super::*;

const TABLE: &str = "\
apiVersion: tributary.dev/v1alpha1
kind: HudiTable
metadata: {name: trips}
spec:
  location: file:///data/trips
  schema:
    avro: |
      {\"type\": \"record\", \"name\": \"trip\",
       \"fields\": [{\"name\": \"id\", \"type\": \"string\"}]}
";

const WRITER: &str = "\
apiVersion: tributary.dev/v1alpha1
kind: StreamWriter
metadata: {name: web}
spec:
  tableRef: {name: trips}
  source: {kafka: {bootstrapServers: '127.0.0.1:1', topics: [web]}}
  format: {type: Json}
";

const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: lake}\n";

fn load(files: &[&[u8]]) -> Result<Manifests> {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<PathBuf> = (0..files.len()).map(|number| folder.path().join(format!("{number}.yaml"))).collect();
    paths.iter().zip(files).for_each(|(path, bytes)| std::fs::write(path, bytes).unwrap());
    Manifests::load(&paths)
}

fn joined(documents: &[&str]) -> Result<Manifests> {
    load(&[documents.join("---\n").as_bytes()])
}

#[track_caller]
fn assert_refused(documents: &[&str], expected: &str) {
    let message = joined(documents).unwrap_err().message;
    assert!(message.contains(expected) && !message.contains("8675309"), "{message}");
}

#[test]
fn reads_files_as_people_save_them() {
    let expected = joined(&[TABLE, WRITER]).unwrap();
    assert_eq!((expected.tables.len(), expected.writers.len()), (1, 1));
    let text = format!("{TABLE}---\n{WRITER}");
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let items = documents::parse(text.as_bytes()).unwrap();
    for variant in [
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
        format!("\u{feff}{TABLE}---\n\u{feff}{WRITER}").into_bytes(),
        format!("# trips\n---\n---\n{WRITER}---\n# nothing\n---\n{TABLE}  recordKey:\n...\n---\n").into_bytes(),
        format!("{text}status: {{replicas: 1}}\n---\napiVersion: v1\nkind: Namespace\n").into_bytes(),
        serde_json::json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string().into_bytes(),
        utf16,
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ] {
        assert_eq!(load(&[&variant]).unwrap(), expected, "{}", String::from_utf8_lossy(&variant));
    }
    assert_eq!(load(&[WRITER.as_bytes(), b"", TABLE.as_bytes()]).unwrap(), expected);
}

#[test]
fn names_what_is_wrong_with_a_resource() {
    assert_refused(&[&format!("{TABLE}  recordKeys: [id]\n")], "HudiTable trips: spec.recordKeys: unknown field");
    assert_refused(&[TABLE, &WRITER.replace("topics", "topic")], "spec.source.kafka.topic: unknown field");
    assert_refused(&[TABLE, &format!("{WRITER}replicas: 2\n")], "unknown field `replicas`");
    assert_refused(&[TABLE, &format!("{WRITER}  commit: {{interval: 2d}}\n")], "commit.interval");
    assert_refused(&[&TABLE.replace("{name: trips}", "{name: trips, namespac: a}")], "`metadata.namespac`");
    assert_refused(&[&TABLE.replace("{name: trips}", "{name: My/Trips}")], "metadata.name must be");
    assert_refused(&[&TABLE.replace("HudiTable", "HoodieTable")], "unknown kind HoodieTable");
    assert_refused(&[&TABLE.replace("v1alpha1", "v1")], "apiVersion is tributary.dev/v1alpha1");
    assert_refused(&[&format!("{TABLE}{WRITER}")], "duplicate entry");
    assert_refused(&[TABLE, "just text\n"], "document 2 is not a resource");
    assert_refused(&["a: b\n\tc: d\n"], "line 2");
}

#[test]
fn refuses_resources_that_do_not_fit_together() {
    let twin = format!("{}  writerId: web\n", WRITER.replace("{name: web}", "{name: twin}"));
    assert_refused(&[TABLE, WRITER, &twin], "default/twin and default/web both use the writer id web");
    let copy = TABLE.replace("{name: trips}", "{name: copy}").replace("data/trips", "data/trips/");
    assert_refused(&[TABLE, &copy], "both use the location file:///data/trips");
    assert_refused(&[TABLE, TABLE], "defined twice");
    assert_refused(&[TABLE, &WRITER.replace("{name: web}", "{name: web, namespace: other}")], "other/trips");
    assert_refused(&["# nothing\n"], "no HudiTable");
}

#[test]
fn reads_both_forms_of_a_secret_and_never_quotes_one() {
    let secret = format!("{SECRET}data: {{A: b25l, B: b25l}}\nstringData: {{B: two}}\n");
    let expected = SecretKeys::new("Secret lake", [("A".into(), "one".into()), ("B".into(), "two".into())]);
    assert_eq!(joined(&[TABLE, &secret]).unwrap().secrets.into_values().collect::<Vec<_>>(), [expected]);
    assert_refused(&[&format!("{SECRET}stringData: {{A: 8675309}}\n")], "stringData.A must be text");
    assert_refused(&[&format!("{SECRET}data: {{A: pw-8675309}}\n")], "data.A is not base64");
}

#[test]
fn never_quotes_a_secret_that_is_written_inline() {
    let writer = |kafka: &str| WRITER.replace("topics: [web]", &format!("topics: [web], {kafka}"));
    for password in ["pw8675309", "8675309", "[pw8675309]", "{value: pw8675309}", "'a, expected 8675309'"] {
        let sasl = format!("sasl: {{mechanism: Plain, username: {{value: u}}, password: {password}}}");
        assert_refused(&[TABLE, &writer(&sasl)], "spec.source.kafka.sasl.password");
    }
    assert_refused(&[TABLE, &writer("tls: {key: pw8675309}")], "tls.key: expected a secretKeyRef");
    assert_refused(&[TABLE, &writer("sasl: 'u:pw8675309'")], "spec.source.kafka.sasl: expected");
    assert_refused(&[TABLE, &writer("sasl: {password: !!int pw8675309}")], "expected an integer");
    assert_refused(&[&format!("{TABLE}  storage: {{credentials: 'key:8675309'}}\n")], "spec.storage.credentials");
}

#[test]
fn refuses_a_file_past_the_limits() {
    assert_refused(&[&"#".repeat(documents::MAX_FILE_BYTES + 1)], "at most 4 MiB");
    assert_refused(&[&"[".repeat(1 << 20)], "deeper than 128");
    assert_refused(&[&"- ".repeat(1000)], "recursion limit");
    assert!(load(&[b"caf\xe9"]).unwrap_err().message.contains("not UTF-8"));
}

#[test]
fn a_command_never_gets_the_writer_of_another_namespace() {
    let pair_in = |namespace: &str| {
        format!("{TABLE}---\n{WRITER}")
            .replace("metadata: {", &format!("metadata: {{namespace: '{namespace}', "))
            .replace("/data/", &format!("/data/in-{namespace}/"))
    };
    let found = |namespaces: &[&str], wanted| {
        let pairs: Vec<String> = namespaces.iter().map(|namespace| pair_in(namespace)).collect();
        let manifests = load(&pairs.iter().map(String::as_bytes).collect::<Vec<_>>()).unwrap();
        manifests.find_writer(wanted, "web").map_or_else(|problem| problem.message, Name::to_string)
    };
    assert_eq!(found(&["test"], None), "test/web");
    assert_eq!(found(&["prod", "test"], Some("test")), "test/web");
    assert!(found(&["prod", "test"], None).ends_with("choose among prod, test with --namespace"));
    assert_eq!(found(&["test"], Some("prod")), "the files have no StreamWriter web in prod, only in test");
    assert_eq!(found(&["default"], Some("prod")), "the files have no StreamWriter web in prod, only in default");
    // A file that names no namespace is applied to whichever kubectl is given.
    assert_eq!(found(&["", "test"], Some("prod")), "default/web");
    assert_eq!(found(&["", "test"], Some("test")), "test/web");
}
