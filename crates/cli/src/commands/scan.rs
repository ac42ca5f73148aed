//! `tributary scan`

use std::io::{self, IsTerminal, Write};
use std::pin::pin;

use anyhow::Result;
use futures::TryStreamExt;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tributary_base::Problem;
use tributary_hudi::schema::META_COLUMNS;
use tributary_storage::Storage;

use crate::output::rows::json_lines;

pub async fn print(storage: &Storage, with_meta: bool) -> Result<()> {
    // Rows that go to the terminal show progress by themselves.
    let progress = if io::stdout().is_terminal() { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
    let progress =
        progress.with_style(ProgressStyle::with_template("{human_pos} rows")?).with_finish(ProgressFinish::AndClear);
    let mut batches = pin!(tributary_hudi::scan(storage).await.map_err(Problem::from)?);
    while let Some(batch) = batches.try_next().await.map_err(Problem::from)? {
        let fields = batch.schema_ref().fields().iter().enumerate();
        let shown = fields.filter(|(_, field)| with_meta || !META_COLUMNS.contains(&field.name().as_str()));
        let batch = batch.project(&shown.map(|(index, _)| index).collect::<Vec<_>>())?;
        io::stdout().write_all(&json_lines(&batch)?)?;
        progress.inc(batch.num_rows() as u64);
    }
    Ok(io::stdout().flush()?)
}
