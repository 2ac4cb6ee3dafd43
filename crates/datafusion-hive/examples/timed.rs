//! Times a query through plain `ctx.sql`: `timed CATALOG_FILE SQL` prints the median of three runs
//! after a warm-up, in seconds.

use std::sync::Arc;
use std::time::Instant;

use datafusion::error::Result;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_hive::HiveCatalog;

#[tokio::main]
async fn main() -> Result<()> {
    let [file, sql] = [1, 2].map(|position| std::env::args().nth(position).unwrap_or_default());
    let ctx = SessionContext::new_with_config(
        SessionConfig::new().with_default_catalog_and_schema("hive", "default"),
    );
    ctx.register_catalog("hive", Arc::new(HiveCatalog::from_file(file).await?));
    let mut times = [0.0; 4];
    for time in &mut times {
        let started = Instant::now();
        ctx.sql(&sql).await?.collect().await?;
        *time = started.elapsed().as_secs_f64();
    }
    times[1..].sort_by(f64::total_cmp);
    println!("{}", times[2]);
    Ok(())
}
