//! Reads a Streamer job's properties file, with the files that it includes.

use std::io::Read;
use std::path::{Path, PathBuf};

use tributary_base::Result;
use tributary_hudi::properties::Properties;

use crate::config::invalid;

const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_FILES: usize = 64;

/// Reads a job's properties. As in Hudi, an included file counts as if it stood in place of its `include=` line, and
/// the last value wins.
pub fn read_job(path: &Path) -> Result<Properties> {
    let mut reader = JobReader::default();
    reader.add(path).map_err(invalid)?;
    Ok(reader.job)
}

#[derive(Default)]
struct JobReader {
    job: Properties,
    /// The file that is being read, and those that include it.
    open: Vec<PathBuf>,
    files: usize,
}

impl JobReader {
    fn add(&mut self, path: &Path) -> Result<(), String> {
        self.add_lines(path).map_err(|why| format!("{}: {why}", path.display()))
    }

    fn add_lines(&mut self, path: &Path) -> Result<(), String> {
        let text = read_text(path)?;
        // A pipe has no such path, and includes nothing that could lead back to it.
        let identity = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if self.open.contains(&identity) {
            return Err("it includes itself".into());
        }
        self.files += 1;
        if self.files > MAX_FILES {
            return Err(format!("more files are included than the limit of {MAX_FILES}"));
        }
        self.open.push(identity);
        let mut settings = String::new();
        for line in text.trim_start_matches('\u{feff}').lines() {
            match line.strip_prefix("include=").or(line.strip_prefix("include =")) {
                Some(name) => {
                    self.set_all(&std::mem::take(&mut settings));
                    self.add(&included(path, name.trim())?)?;
                }
                None => settings.extend([line, "\n"]),
            }
        }
        self.set_all(&settings);
        self.open.pop();
        Ok(())
    }

    fn set_all(&mut self, settings: &str) {
        for (key, value) in Properties::parse(settings).entries() {
            self.job.set(key, value);
        }
    }
}

fn included(including: &Path, name: &str) -> Result<PathBuf, String> {
    let name = name.strip_prefix("file://").or(name.strip_prefix("file:")).unwrap_or(name);
    if name.contains("://") {
        return Err("it includes a URL: copy that file here, and name the copy".into());
    }
    Ok(including.parent().unwrap_or(including).join(name))
}

fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path).map_err(|error| error.to_string())?;
    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err("it is larger than the limit of 4 MiB".into());
    }
    if bytes.contains(&0) {
        return Err("it is not UTF-8 or Latin-1 text".into());
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(files: &[(&str, &str)]) -> Result<Properties> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("shared")).unwrap();
        files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
        read_job(&folder.path().join(files[0].0))
    }

    #[test]
    fn an_included_file_stands_in_place_of_its_line() {
        let job = read(&[
            ("job", "a=job\ninclude=shared/base\nb=job\ninclude = last\n#include=absent"),
            ("shared/base", "a=base\nb=base\ninclude=beside"),
            ("shared/beside", "c=beside"),
            ("last", "d=last"),
        ]);
        let expected = [("a", "base"), ("b", "job"), ("c", "beside"), ("d", "last")];
        assert_eq!(job.unwrap().entries().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn an_include_that_cannot_be_read_is_an_error() {
        let cases = [("absent", "absent: No such file"), ("shared/../job", "includes itself"), ("s3://a/b", "a URL")];
        for (name, why) in cases {
            let problem = read(&[("job", &format!("include={name}"))]).unwrap_err();
            assert!(problem.message.contains(why), "{problem}");
        }
    }
}
