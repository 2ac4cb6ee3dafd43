//! The native module of the Python package `dfhive`. Its public interface is in `python/dfhive`.

mod errors;
mod export;
mod filter_codec;
mod result;
mod runtime;
mod session;

use pyo3::pymodule;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::result::{BatchIterator, NativeResult};
    #[pymodule_export]
    use crate::session::NativeSession;

    #[pymodule_export]
    const DATAFUSION_VERSION: &str = datafusion::DATAFUSION_VERSION;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
