//! Links `dfhive` for a fast start on Linux.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        // A position-independent executable of this size spends half of its start-up on relocations.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // With aligned segments, one page fault maps 2 MiB of code if the page cache has large folios.
        println!("cargo::rustc-link-arg-bins=-Wl,-z,max-page-size=0x200000");
    }
}
