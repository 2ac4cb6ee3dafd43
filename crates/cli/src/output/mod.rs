//! Prints results to standard output.

mod encoder;
mod table;

use std::io::IsTerminal;
use std::str::FromStr;

use datafusion::common::config::FormatOptions;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
use datafusion::prelude::DataFrame;
use datafusion_cli::print_options::MaxRows;
use futures::TryStreamExt;
use tokio::task::yield_now;

use self::encoder::ResultEncoder;
pub(crate) use self::table::format_table;
use crate::console::write_stdout;

/// One of datafusion-cli's formats, or an Arrow IPC stream for each result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Table,
    Csv,
    Tsv,
    Json,
    NdJson,
    Arrow,
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let is_terminal = std::io::stdout().is_terminal();
        match name.to_ascii_lowercase().as_str() {
            "table" => Ok(Self::Table),
            "automatic" if is_terminal => Ok(Self::Table),
            "csv" | "automatic" => Ok(Self::Csv),
            "tsv" => Ok(Self::Tsv),
            "json" => Ok(Self::Json),
            "nd-json" => Ok(Self::NdJson),
            "arrow" if is_terminal => {
                Err("arrow is a binary format; redirect standard output to a file or pipe".into())
            }
            "arrow" => Ok(Self::Arrow),
            _ => Err(format!(
                "'{name}' is not table, csv, tsv, json, nd-json, arrow or automatic"
            )),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Printer {
    pub(crate) format: Format,
    pub(crate) max_rows: MaxRows,
}

impl Printer {
    /// Executes `frame`, prints its rows and returns their count. If `is_hive_dialect`, a table
    /// shows collections as Hive does.
    ///
    /// A closed standard output ends a query early. It cannot end a write, which commits before
    /// it returns its only batch.
    pub(crate) async fn print_result(
        &self,
        frame: DataFrame,
        is_hive_dialect: bool,
        options: FormatOptions,
    ) -> Result<usize> {
        let frame = match self.format {
            // CSV has no other way to show a collection.
            Format::Csv | Format::Tsv => convert_collections_to_json(frame)?,
            Format::Table if is_hive_dialect => convert_collections_to_json(frame)?,
            _ => frame,
        };
        // Planning and execution may not await anything. Each `yield_now` is a cancellation point,
        // so that an interrupted statement neither starts to execute nor prints.
        yield_now().await;
        let (context, plan) = (frame.task_ctx(), frame.create_physical_plan().await?);
        yield_now().await;
        let mut stream = datafusion::physical_plan::execute_stream(plan, context.into())?;
        let schema = stream.schema();
        if schema.fields().is_empty() {
            return stream.try_collect::<Vec<_>>().await.map(|_| 0);
        }
        let mut encoder = ResultEncoder::new(self, &schema, options)?;
        let mut row_count = 0;
        while let Some(batch) = stream.try_next().await? {
            yield_now().await;
            row_count += batch.num_rows();
            if write_stdout(&encoder.encode_batch(&batch)?)?.is_break() {
                return Ok(row_count);
            }
        }
        let trailer = encoder.finish(schema)?;
        yield_now().await;
        Ok(write_stdout(&trailer).map(|_| row_count)?)
    }
}

fn convert_collections_to_json(frame: DataFrame) -> Result<DataFrame> {
    if !frame
        .schema()
        .fields()
        .iter()
        .any(|field| field.data_type().is_nested())
    {
        return Ok(frame);
    }
    let columns: Vec<_> = frame
        .schema()
        .iter()
        .map(|(table, field)| {
            let column = Expr::from((table, field));
            if !field.data_type().is_nested() {
                return column;
            }
            datafusion_hive::to_json()
                .call(vec![column])
                .alias_qualified(table.cloned(), field.name())
        })
        .collect();
    frame.select(columns)
}
