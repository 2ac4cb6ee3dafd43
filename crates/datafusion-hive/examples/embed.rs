//! Embeds a Hive catalog in a program: creates a table, queries it and migrates it to Iceberg.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::prelude::{SessionContext, col, lit};
use datafusion_hive::{HiveCatalog, HiveSessionExt};

#[tokio::main]
async fn main() -> Result<()> {
    let directory = tempfile::tempdir()?;
    println!(
        "{} visits on 1 March",
        count_visits(&directory.path().to_string_lossy()).await?
    );
    Ok(())
}

/// Creates and populates a table in `warehouse`, and returns the row count for one day.
pub(crate) async fn count_visits(warehouse: &str) -> Result<usize> {
    let ctx = SessionContext::new();
    ctx.register_catalog(
        "hive",
        Arc::new(HiveCatalog::builder(warehouse).build().await?),
    );

    // DataFusion cannot parse Hive's and Trino's statements, so they go through `hive_sql`.
    ctx.hive_sql("USE hive.default").await?;
    ctx.hive_sql(
        "CREATE TABLE visits (page varchar, day varchar) WITH (partitioned_by = ARRAY['day'])",
    )
    .await?;

    // Queries and inserts also work through plain `sql` and the DataFrame API.
    let insert = "INSERT INTO visits VALUES ('/', '2024-03-01'), ('/cart', '2024-03-01'), ('/', '2024-03-02')";
    ctx.sql(insert).await?.collect().await?;
    ctx.sql(r#"SELECT * FROM "visits$partitions""#)
        .await?
        .show()
        .await?;

    ctx.hive_sql("ALTER TABLE visits SET PROPERTIES type = 'ICEBERG'")
        .await?;
    ctx.table("visits")
        .await?
        .filter(col("day").eq(lit("2024-03-01")))?
        .count()
        .await
}
