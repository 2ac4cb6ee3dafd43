//! The manual's examples. The `sql` blocks of a page run in order on an empty warehouse, and must
//! print the result tables in its `text` blocks. Each `yaml` block is a catalog file that loads.

use crate::catalogs::check_catalog_loads;
use crate::fixture::{Shell, expect_success, get_repository_path, list_files};

fn find_code_blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

#[test]
fn every_example_runs_and_prints_the_result_shown() {
    let mut compared_count = 0;
    for file in list_files(&get_repository_path("docs"), "md")
        .into_iter()
        .chain([get_repository_path("README.md")])
    {
        let (page, shell) = (std::fs::read_to_string(&file).unwrap(), Shell::new());
        // Pages refer to sample data as seen from the top of the repository.
        std::os::unix::fs::symlink(get_repository_path("examples"), shell.path("examples"))
            .unwrap();
        let name = file.file_name().unwrap().to_str().unwrap();
        shell.write(name, find_code_blocks(&page, "sql").concat());
        let printed = expect_success(
            shell
                .create_command()
                .args(["--format", "table", "-f", name]),
        );
        // The README shows the result of the tour, which has its own test.
        let mut remaining = printed.as_str();
        for table in find_code_blocks(&page, "text") {
            if table.starts_with("+-") && name != "README.md" {
                let found = remaining.split_once(table);
                remaining = found
                    .unwrap_or_else(|| panic!("{name} shows\n{table}but prints\n{printed}"))
                    .1;
                compared_count += 1;
            }
        }
        for catalog in find_code_blocks(&page, "yaml") {
            let shell = Shell::with_catalog(catalog);
            check_catalog_loads(&shell.path("hive.yaml"));
        }
    }
    assert!(compared_count > 0);
}

#[test]
fn the_tour_prints_what_the_readme_shows() {
    let readme = std::fs::read_to_string(get_repository_path("README.md")).unwrap();
    let shell = Shell::new();
    // It can be run again in the same directory.
    for _ in 0..2 {
        let printed = expect_success(
            shell
                .create_command()
                .args(["--format", "table", "-f"])
                .arg(get_repository_path("examples/tour.sql")),
        );
        assert_eq!(
            printed
                .matches(find_code_blocks(&readme, "text")[0])
                .count(),
            2,
            "{printed}"
        );
        assert!(printed.contains("type = 'ICEBERG'"), "{printed}");
    }
}
