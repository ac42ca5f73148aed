use std::fs;
use std::path::Path;

use kube::ResourceExt;
use tributary_api::{table_crd, writer_crd};

#[test]
fn generated_files_match_the_types() {
    let crds = [table_crd(), writer_crd()];
    let mut files = vec![("docs/api.md".to_owned(), crate::reference::render(&crds))];
    for crd in &crds {
        let yaml = format!("# Written by scripts/generate from crates/api.\n{}", serde_yaml::to_string(crd).unwrap());
        for folder in ["crds", "charts/tributary/crds"] {
            files.push((format!("{folder}/{}.yaml", crd.name_any()), yaml.clone()));
        }
    }
    for (name, wanted) in files {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(&name);
        if std::env::var_os("TRIBUTARY_GENERATE").is_some() {
            fs::write(&path, &wanted).unwrap();
        }
        assert!(fs::read_to_string(&path).is_ok_and(|found| found == wanted), "{name} is stale: run scripts/generate");
    }
}
