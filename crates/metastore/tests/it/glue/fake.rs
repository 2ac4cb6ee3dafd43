//! A strict fake of Glue's catalog, following the limits in its API reference.
//!
//! It uses every allowance of the API: pages are short or empty, batches leave keys unprocessed,
//! and an update needs the current version. It does not evaluate expressions, only records them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// An error code, or the body of a success.
pub(super) type Reply = Result<Value, &'static str>;

const NOT_FOUND: &str = "EntityNotFoundException";
const EXISTS: &str = "AlreadyExistsException";
const INVALID: &str = "InvalidInputException";
const PAGE: usize = 40;

#[derive(Default)]
pub(super) struct FakeCatalog {
    pub(super) databases: BTreeMap<String, Value>,
    pub(super) tables: BTreeMap<(String, String), TableEntry>,
    /// Codes with which the next items of batches fail, one each.
    pub(super) item_failures: Vec<&'static str>,
}

#[derive(Default)]
pub(super) struct TableEntry {
    pub(super) table: Value,
    /// By their values as JSON.
    partitions: BTreeMap<String, Value>,
    /// By the partition's values as JSON, and column.
    statistics: BTreeMap<(String, String), Value>,
}

impl FakeCatalog {
    /// Redirects `request` through resource links, as Glue does. Only `CreateTable`, `DeleteTable`
    /// and `DeleteDatabase` act on a link itself.
    pub(super) fn handle_request(&mut self, action: &str, request: &Value) -> Reply {
        let mut request = request.clone();
        let database = self.databases.get(&get_string(&request["DatabaseName"]));
        if let Some(target) = database.and_then(|database| database.get("TargetDatabase")) {
            request["DatabaseName"] = target["DatabaseName"].clone();
        }
        let link_key = (
            get_string(&request["DatabaseName"]),
            get_string(&request["TableName"]),
        );
        let link = self.tables.get(&link_key);
        if let Some(target) = link.and_then(|entry| entry.table.get("TargetTable")) {
            request["DatabaseName"] = target["DatabaseName"].clone();
            request["TableName"] = target["Name"].clone();
        }
        let input = &request["TableInput"];
        let has_definition = input.get("StorageDescriptor").is_some();
        require(
            input.get("TargetTable").is_none() || !has_definition,
            INVALID,
        )?;
        let mut reply = self.handle_resolved_request(action, &request)?;
        if let Some(link) = reply.get_mut("Table")
            && let Some(target) = link.get("TargetTable").cloned()
        {
            let target_key = (
                get_string(&target["DatabaseName"]),
                get_string(&target["Name"]),
            );
            let name = link["Name"].take();
            *link = self.tables.get(&target_key).ok_or(NOT_FOUND)?.table.clone();
            link["Name"] = name;
            link["TargetTable"] = target;
        }
        Ok(reply)
    }

    fn handle_resolved_request(&mut self, action: &str, request: &Value) -> Reply {
        let key = |name: &Value| (get_string(&request["DatabaseName"]), get_string(name));
        let name = get_string(&request["Name"]);
        match action {
            "GetDatabases" => get_page("DatabaseList", self.databases.values(), request, 100),
            "GetDatabase" => Ok(json!({"Database": self.databases.get(&name).ok_or(NOT_FOUND)?})),
            "CreateDatabase" => {
                let input = &request["DatabaseInput"];
                require(
                    !self.databases.contains_key(&get_string(&input["Name"])),
                    EXISTS,
                )?;
                self.databases
                    .insert(get_string(&input["Name"]), input.clone());
                Ok(json!({}))
            }
            "UpdateDatabase" => {
                *self.databases.get_mut(&name).ok_or(NOT_FOUND)? = request["DatabaseInput"].clone();
                Ok(json!({}))
            }
            "DeleteDatabase" => {
                self.tables.retain(|(database, _), _| *database != name);
                self.databases
                    .remove(&name)
                    .map(|_| json!({}))
                    .ok_or(NOT_FOUND)
            }
            _ if !self
                .databases
                .contains_key(&get_string(&request["DatabaseName"])) =>
            {
                Err(NOT_FOUND)
            }
            "GetTables" => {
                let own = self
                    .tables
                    .iter()
                    .filter(|((database, _), _)| request["DatabaseName"] == **database);
                get_page(
                    "TableList",
                    own.map(|(_, entry)| &entry.table),
                    request,
                    100,
                )
            }
            "GetTable" => Ok(
                json!({"Table": self.tables.get(&key(&request["Name"])).ok_or(NOT_FOUND)?.table}),
            ),
            "DeleteTable" => self
                .tables
                .remove(&key(&request["Name"]))
                .map(|_| json!({}))
                .ok_or(NOT_FOUND),
            "CreateTable" | "UpdateTable" => {
                let mut table = request["TableInput"].clone();
                let key = key(&table["Name"]);
                let version = match (action, self.tables.get(&key)) {
                    ("CreateTable", stored) => require(stored.is_none(), EXISTS).map(|()| 0)?,
                    (_, stored) => {
                        let version = &stored.ok_or(NOT_FOUND)?.table["VersionId"];
                        require(
                            request["VersionId"].is_string() && request["SkipArchive"] == true,
                            INVALID,
                        )?;
                        require(
                            request["VersionId"] == *version,
                            "ConcurrentModificationException",
                        )?;
                        get_string(version).parse::<u32>().unwrap() + 1
                    }
                };
                table["VersionId"] = version.to_string().into();
                self.tables.entry(key).or_default().table = table;
                Ok(json!({}))
            }
            _ => {
                let entry = self
                    .tables
                    .get_mut(&key(&request["TableName"]))
                    .ok_or(NOT_FOUND)?;
                if action.contains("Statistics") {
                    entry.handle_statistics_request(action, request)
                } else {
                    entry.handle_partition_request(action, request, &mut self.item_failures)
                }
            }
        }
    }
}

impl TableEntry {
    fn handle_partition_request(
        &mut self,
        action: &str,
        request: &Value,
        failures: &mut Vec<&'static str>,
    ) -> Reply {
        let (list, limit, values_key) = match action {
            "GetPartitions" => {
                let segment = |key: &str, default| {
                    request["Segment"][key].as_u64().unwrap_or(default) as usize
                };
                let (number, total) = (segment("SegmentNumber", 0), segment("TotalSegments", 1));
                require(
                    number < total
                        && total <= 10
                        && get_string(&request["Expression"]).len() <= 2048,
                    INVALID,
                )?;
                return get_page(
                    "Partitions",
                    self.partitions.values().skip(number).step_by(total),
                    request,
                    1000,
                );
            }
            "BatchGetPartition" => {
                let keys = get_batch(request, "PartitionsToGet", 1000)?;
                let (now, later) = keys.split_at(keys.len().min(300));
                let found: Vec<_> = now
                    .iter()
                    .filter_map(|key| self.partitions.get(&key["Values"].to_string()))
                    .collect();
                return Ok(json!({"Partitions": found, "UnprocessedKeys": later}));
            }
            "BatchCreatePartition" => ("PartitionInputList", 100, "PartitionValues"),
            "BatchUpdatePartition" => ("Entries", 100, "PartitionValueList"),
            "BatchDeletePartition" => ("PartitionsToDelete", 25, "PartitionValues"),
            _ => return Err("UnknownOperationException"),
        };
        let mut errors = Vec::new();
        for item in get_batch(request, list, limit)? {
            let input = item.get("PartitionInput").unwrap_or(item);
            let key = input["Values"].to_string();
            let failure = failures
                .pop()
                .or(match (list, self.partitions.contains_key(&key)) {
                    ("PartitionInputList", true) => Some(EXISTS),
                    ("Entries" | "PartitionsToDelete", false) => Some(NOT_FOUND),
                    _ => None,
                });
            match (failure, list) {
                (Some(code), _) => errors
                    .push(json!({values_key: input["Values"], "ErrorDetail": {"ErrorCode": code}})),
                (None, "PartitionsToDelete") => drop(self.partitions.remove(&key)),
                (None, _) => drop(self.partitions.insert(key, input.clone())),
            }
        }
        Ok(json!({"Errors": errors}))
    }

    fn handle_statistics_request(&mut self, action: &str, request: &Value) -> Reply {
        let partition = request["PartitionValues"].to_string();
        require(
            action.ends_with("Table") || self.partitions.contains_key(&partition),
            NOT_FOUND,
        )?;
        let key = |column: &Value| (partition.clone(), get_string(column));
        if action.starts_with("Get") {
            let (found, missing): (Vec<_>, Vec<_>) = (get_batch(request, "ColumnNames", 100)?
                .iter())
            .partition(|name| self.statistics.contains_key(&key(name)));
            let found: Vec<_> = found
                .into_iter()
                .map(|name| &self.statistics[&key(name)])
                .collect();
            let errors: Vec<_> = missing
                .iter()
                .map(|name| json!({"ColumnName": name, "Error": {"ErrorCode": NOT_FOUND}}))
                .collect();
            return Ok(json!({"ColumnStatisticsList": found, "Errors": errors}));
        }
        if action.starts_with("Delete") {
            return self
                .statistics
                .remove(&key(&request["ColumnName"]))
                .map(|_| json!({}))
                .ok_or(NOT_FOUND);
        }
        for column in get_batch(request, "ColumnStatisticsList", 25)? {
            self.statistics
                .insert(key(&column["ColumnName"]), column.clone());
        }
        Ok(json!({}))
    }
}

fn get_string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn require(condition: bool, code: &'static str) -> Result<(), &'static str> {
    condition.then_some(()).ok_or(code)
}

fn get_batch<'a>(
    request: &'a Value,
    name: &str,
    limit: usize,
) -> Result<&'a Vec<Value>, &'static str> {
    request[name]
        .as_array()
        .filter(|items| items.len() <= limit)
        .ok_or("ValidationException")
}

/// The second page of every listing is empty.
fn get_page<'a>(
    name: &str,
    items: impl Iterator<Item = &'a Value>,
    request: &Value,
    limit: u64,
) -> Reply {
    require(
        request["MaxResults"]
            .as_u64()
            .is_none_or(|size| size <= limit),
        "ValidationException",
    )?;
    let number: usize = request["NextToken"]
        .as_str()
        .map_or(0, |token| token.parse().unwrap());
    let mut rest = items.skip(PAGE * if number < 2 { number } else { number - 1 });
    let items: Vec<_> = rest
        .by_ref()
        .take(if number == 1 { 0 } else { PAGE })
        .collect();
    Ok(json!({name: items, "NextToken": rest.next().map(|_| (number + 1).to_string())}))
}
