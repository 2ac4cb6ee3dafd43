# The project's tasks. `just` lists them.

set positional-arguments
set shell := ["bash", "-euo", "pipefail", "-c"]

export AWS_EC2_METADATA_DISABLED := "true"
# Builds the Python module without linking libpython, as maturin does.
export PYO3_BUILD_EXTENSION_MODULE := "1"
cache := env("XDG_CACHE_HOME", home_directory() / ".cache") / "datafusion-hive"
target := absolute_path(env("CARGO_TARGET_DIR", "target"))

[private]
list:
    @"{{ just_executable() }}" --list --unsorted

# Run the tests that need no server. Arguments go to `cargo test`.
test *arguments:
    cargo test --workspace "$@"

# Run `sql-tests/`, or one topic directory of it.
test-sql topic="":
    cargo test -p datafusion-hive --test plugin "sql_tests::$1"

# Start the servers and run the ignored tests. Arguments replace cargo's `--workspace`.
test-services *arguments:
    #!/usr/bin/env bash
    set -euo pipefail
    [ $# != 0 ] || set -- --workspace --all-features --tests
    cargo test --locked --no-run "$@"
    services/with cargo test --locked --no-fail-fast "$@" -- --ignored

# Run the long form of the fault, race and property tests in an optimised build, then fuzz each target for `seconds`.
test-long seconds="300" $DFHIVE_TEST_LONG="1":
    cargo test --profile tuning --locked --workspace --test '*' --no-fail-fast -- --show-output
    "{{ just_executable() }}" test-services --profile tuning --workspace --test '*'
    "{{ just_executable() }}" fuzz "$1"

# Check dfhive against Trino, Spark, PyIceberg and DuckDB. Arguments go to pytest.
test-interop *arguments: (create-venv "interop")
    cargo build --locked --workspace --all-targets
    DFHIVE="{{ target }}/debug/dfhive" DFHIVE_SERVICES="${DFHIVE_SERVICES-hive-metastore s3 glue rest trino}" \
      TRINO_JVM_FLAGS=-XX:TieredStopAtLevel=1 \
      services/with "{{ cache }}/interop/bin/pytest" -p no:cacheprovider -rs interop "$@"

# Build the wheel, and test it and `dfhive serve` with their users' libraries. Arguments go to pytest.
test-clients *arguments:
    cargo test --locked --workspace --no-run
    CARGO_TARGET_DIR="{{ target }}" clients/run "$@"

# Run everything that a change must pass.
ci:
    .ci/run

# Compare dfhive's speed with other engines'. `just bench --help` lists the options.
bench *arguments: (create-venv "benches")
    cargo build --release --locked --workspace --lib --bins --example timed
    [ -d "{{ cache }}/codecs" ] || micromamba create -qy -p "{{ cache }}/codecs" -c conda-forge xz lz4-c lzop
    PATH="{{ cache }}/benches/bin:{{ cache }}/codecs/bin:$PATH" python benches/compare.py --build "{{ target }}/release" "$@"

# Fuzz each target, or the named ones, for `seconds` each under a memory limit.
fuzz seconds="300" *targets:
    #!/usr/bin/env bash
    set -euo pipefail
    cd fuzz
    cargo fuzz --version || cargo install --locked cargo-fuzz
    [ $# -gt 1 ] && targets=("${@:2}") || mapfile -t targets < <(cargo fuzz list)
    # The parsers are safe Rust except for a few loops with property tests, so they need no sanitizer or nightly toolchain.
    cargo fuzz build --sanitizer none
    for target in "${targets[@]}"; do ./seed "$target"; done
    printf '%s\n' "${targets[@]}" | xargs -t -P "$(getconf _NPROCESSORS_ONLN)" -I TARGET cargo fuzz run --sanitizer none TARGET -- \
      -max_total_time="$1" -rss_limit_mb=2048 -malloc_limit_mb=1100 -timeout=20 -max_len=16384 -verbosity=0 -print_final_stats=1

# Build the committed code as its users do: the next three checks.
check-release: check-features check-packages check-install

# Check the library with each cargo feature alone.
check-features:
    #!/usr/bin/env bash
    set -euo pipefail
    library=(--locked -p datafusion-hive --no-default-features)
    if cargo tree "${library[@]}" -e normal --prefix none | grep -E '^(aws-|thrift |arrow[a-z-]* v58)'; then
      echo "the library depends on the crates above with no feature enabled" >&2
      exit 1
    fi
    for feature in "" azure ballista gcs glue hbase hdfs iceberg rest s3 sqllogictest thrift; do
      cargo check "${library[@]}" --features "$feature"
    done

# Run the embedding example in a new project that depends on the packaged crates.
check-packages $CARGO_TARGET_DIR=target:
    #!/usr/bin/env bash
    set -euo pipefail
    directory=$(mktemp -d)
    trap 'rm -rf "$directory"' EXIT
    cargo package --locked --workspace
    cargo new "$directory/user"
    cat >> "$directory/user/Cargo.toml" <<END
    datafusion = "55"
    datafusion-hive = "0.1"
    tempfile = "3"
    tokio = "1"

    [patch.crates-io]
    END
    for package in "$CARGO_TARGET_DIR"/package/datafusion-hive*.crate; do
      name=$(basename "$package" .crate)
      [[ $name != *-cli-* ]] || continue
      tar -xf "$package" -C "$directory"
      echo "${name%-*} = { path = \"../$name\" }" >> "$directory/user/Cargo.toml"
    done
    cp "$directory"/datafusion-hive-[0-9]*/examples/embed.rs "$directory/user/src/main.rs"
    cp "$directory"/datafusion-hive-[0-9]*/Cargo.lock "$directory/user"
    (cd "$directory/user" && cargo run) | grep -x '2 visits on 1 March'

# Install dfhive from the last commit and run the tour.
check-install $CARGO_TARGET_DIR=target:
    #!/usr/bin/env bash
    set -euo pipefail
    checkout=$PWD directory=$(mktemp -d)
    trap 'rm -rf "$directory"' EXIT
    # Cargo would reuse workspace crates that the target directory has from another commit.
    cargo clean --release --workspace
    cargo install --locked --git "file://$checkout" --root "$directory" datafusion-hive-cli
    (cd "$directory" && bin/dfhive --format table -f "$checkout/examples/tour.sql") | grep -F '| 2024-03-01 | 2 '

[private]
create-venv directory:
    [ -d "{{ cache }}/$1" ] || python3 -m venv "{{ cache }}/$1"
    "{{ cache }}/$1/bin/pip" install -q -r "$1/requirements.txt"
