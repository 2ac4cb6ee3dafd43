//! Changes to columns and to the fields nested in them. Fields keep their ids, so no file changes.

use std::sync::Arc;

use datafusion_hive_model::ddl::{ColumnChange, ColumnDefinition, ColumnPosition};
use datafusion_hive_model::{Error, ErrorKind, HiveType, Result, Value};
use iceberg::spec::{
    ListType, Literal, MapType, NestedField, Schema, StructType, TableMetadataBuilder, Type,
};

use crate::error::to_invalid_error;
use crate::{IcebergTable, types, value};

/// The fields of one struct, the element of a list, or the key and value of a map.
type Members = Vec<NestedField>;

/// A schema that is being changed.
pub(super) struct SchemaEditor<'a> {
    table: &'a IcebergTable,
    root: Type,
    last_id: i32,
}

impl<'a> SchemaEditor<'a> {
    pub(super) fn new(table: &'a IcebergTable) -> Self {
        Self {
            table,
            root: Type::Struct(table.schema.as_struct().clone()),
            last_id: table.metadata.last_column_id(),
        }
    }

    pub(super) fn apply_change(mut self, change: &ColumnChange) -> Result<Self> {
        match change {
            ColumnChange::Add {
                columns,
                if_not_exists,
            } => {
                for column in columns {
                    let added = self.edit(&column.name, |members, name, last_id| {
                        insert_member(
                            members,
                            members.len(),
                            create_added_field(column, name, last_id)?,
                        )
                    });
                    ignore_error(added, ErrorKind::AlreadyExists, *if_not_exists)?;
                }
            }
            ColumnChange::Drop { name, if_exists } => {
                let dropped = self.edit(name, |members, name, _| {
                    members.remove(find_member(members, name)?);
                    match members.is_empty() {
                        true => Err(Error::invalid(format!(
                            "{name} is the only column, so it cannot be dropped"
                        ))),
                        false => Ok(()),
                    }
                });
                ignore_error(dropped, ErrorKind::NotFound, *if_exists)?;
            }
            ColumnChange::Alter {
                name,
                if_exists,
                new_name,
                new_type,
                comment,
                position,
            } => {
                let altered = self.edit(name, |members, name, last_id| {
                    let index = find_member(members, name)?;
                    let mut field = members.remove(index);
                    if let Some(new_type) = new_type {
                        change_field_type(&mut field, new_type, last_id)?;
                    }
                    field.name = (new_name.clone().filter(|new| new != name)).unwrap_or(field.name);
                    field.doc = comment.clone().unwrap_or(field.doc);
                    let index = match position {
                        Some(ColumnPosition::First) => 0,
                        Some(ColumnPosition::After(other)) => find_member(members, other)? + 1,
                        None => index,
                    };
                    insert_member(members, index, field)
                });
                ignore_error(altered, ErrorKind::NotFound, *if_exists)?;
            }
            ColumnChange::Replace(_) => {
                return Err(Error::unsupported(
                    "REPLACE COLUMNS is not supported in Iceberg tables",
                )
                .with_help("add, drop or change one column at a time"));
            }
        }
        Ok(self)
    }

    pub(super) fn make_optional(mut self, path: &str) -> Result<Self> {
        self.edit(path, |members, name, _| {
            let index = find_member(members, name)?;
            members[index].required = false;
            Ok(())
        })?;
        Ok(self)
    }

    /// Calls `edit` with the siblings of the field at the dotted `path`, its name, and the last id.
    fn edit(
        &mut self,
        path: &str,
        edit: impl FnOnce(&mut Members, &str, &mut i32) -> Result<()>,
    ) -> Result<()> {
        let last_id = &mut self.last_id;
        self.root = edit_members(&self.root, path, |members, name| {
            edit(members, name, last_id)
        })?;
        Ok(())
    }

    /// Checks the new schema, and makes it the current one.
    pub(super) fn finish(self) -> Result<TableMetadataBuilder> {
        let table = self.table;
        let schema = Schema::builder()
            .with_fields(types::children(&self.root).into_iter().cloned())
            .with_identifier_field_ids(table.schema.identifier_field_ids())
            .build()
            .map_err(to_invalid_error)?;
        // Other engines cannot read a table in which even an old spec has lost its column.
        let parts = table.specs.values().flat_map(|spec| spec.fields());
        let partition_sources = parts.map(|(part, _)| (part.source_id, "is or was partitioned"));
        let sort_keys = table.metadata.default_sort_order().fields.iter();
        for (id, usage) in
            partition_sources.chain(sort_keys.map(|key| (key.source_id, "is sorted")))
        {
            if let (Some(name), None) = (table.schema.name_by_field_id(id), schema.field_by_id(id))
            {
                let message =
                    format!("the table {usage} by column {name}, so it cannot be dropped");
                return Err(Error::invalid(message));
            }
        }
        // `variant` may be the placeholder of another type, and must not be stored in its place.
        let mut fields = schema.field_id_to_fields().values();
        if let Some(field) = fields.find(|field| matches!(*field.field_type, Type::Variant(_))) {
            return Err(Error::unsupported(format!(
                "changing columns is not supported while {} has a type that is not supported",
                field.name
            )));
        }
        types::check_version(&schema, table.metadata.format_version())?;
        (table.create_metadata_builder().add_current_schema(schema)).map_err(to_invalid_error)
    }
}

fn ignore_error(result: Result<()>, kind: ErrorKind, is_ignored: bool) -> Result<()> {
    match result {
        Err(error) if is_ignored && error.kind() == kind => Ok(()),
        result => result,
    }
}

/// `parent`, with `edit` applied to the siblings and the name of the field at `path`.
fn edit_members(
    parent: &Type,
    path: &str,
    edit: impl FnOnce(&mut Members, &str) -> Result<()>,
) -> Result<Type> {
    let mut members = list_members(parent);
    // A name may itself contain a dot.
    match path
        .split_once('.')
        .filter(|_| find_member(&members, path).is_err())
    {
        Some((name, rest)) => {
            let index = find_member(&members, name)?;
            *members[index].field_type = edit_members(&members[index].field_type, rest, edit)
                .map_err(|error| error.context(format_args!("column {name}")))?;
        }
        None => edit(&mut members, path)?,
    }
    replace_members(parent, members)
}

fn list_members(parent: &Type) -> Members {
    let children = types::children(parent).into_iter();
    children.map(|field| NestedField::clone(field)).collect()
}

fn replace_members(parent: &Type, members: Members) -> Result<Type> {
    let members = Vec::from_iter(members.into_iter().map(Arc::new));
    Ok(match (parent, &members[..]) {
        (Type::Struct(_), _) => Type::Struct(StructType::new(members)),
        (Type::List(list), [element]) if element.name == list.element_field.name => {
            Type::List(ListType::new(element.clone()))
        }
        (Type::Map(map), [key, value])
            if *key == map.key_field && value.name == map.value_field.name =>
        {
            Type::Map(MapType::new(key.clone(), value.clone()))
        }
        _ => {
            return Err(Error::invalid(
                "only the fields of a struct outside a map's key can be added, dropped or renamed",
            ));
        }
    })
}

fn find_member(members: &Members, name: &str) -> Result<usize> {
    let index = members
        .iter()
        .position(|field| field.name.to_lowercase() == name);
    index.ok_or_else(|| Error::not_found(format!("column {name} does not exist")))
}

fn insert_member(members: &mut Members, index: usize, field: NestedField) -> Result<()> {
    if find_member(members, &field.name.to_lowercase()).is_ok() {
        return Err(Error::already_exists(format!(
            "column {} already exists",
            field.name
        )));
    }
    members.insert(index, field);
    Ok(())
}

/// The field for `ADD COLUMN`. The existing rows get its default.
fn create_added_field(
    column: &ColumnDefinition,
    name: &str,
    last_id: &mut i32,
) -> Result<NestedField> {
    let mut field =
        types::new_fields(&[(name.into(), column.hive_type.clone())], last_id).remove(0);
    apply_column_definition(&mut field, column)?;
    field.initial_default.clone_from(&field.write_default);
    if field.required && field.initial_default.is_none() {
        let message = format!("column {name} cannot be added as NOT NULL without a DEFAULT");
        return Err(Error::invalid(message));
    }
    if field.initial_default.is_some() && name != column.name {
        return Err(Error::unsupported(format!(
            "a DEFAULT for the nested field {name} is not supported"
        )));
    }
    Ok(field)
}

/// Gives `field` the comment, `NOT NULL` and `DEFAULT` of `column`.
pub(super) fn apply_column_definition(
    field: &mut NestedField,
    column: &ColumnDefinition,
) -> Result<()> {
    if !column.properties.is_empty() {
        return Err(Error::unsupported(
            "a column property is not supported in an Iceberg table",
        ));
    }
    field.doc.clone_from(&column.comment);
    field.required = column.is_required;
    if let Some(default) = &column.default {
        let hive_type = types::to_hive(&field.field_type)?;
        let value = default.as_text().and_then(|text| match hive_type {
            HiveType::String => Some(Value::String(text.into())),
            _ => Value::from_partition_text(text, &hive_type),
        });
        let literal = value
            .and_then(|value| value::to_datum(&value, &hive_type))
            .map(Literal::from);
        let is_storable =
            |literal: &Literal| literal.clone().try_into_json(&field.field_type).is_ok();
        field.write_default = Some(literal.filter(is_storable).ok_or_else(|| {
            Error::invalid(format!(
                "the DEFAULT of column {} must be of type {hive_type}, not {default}",
                column.name
            ))
        })?);
    }
    Ok(())
}

/// Widens `field`. The fields of a struct match by name, and the others are added or dropped.
fn change_field_type(
    field: &mut NestedField,
    new_type: &HiveType,
    last_id: &mut i32,
) -> Result<()> {
    let mut members = list_members(&field.field_type);
    match (&*field.field_type, new_type) {
        (Type::Struct(_), HiveType::Struct(new_members)) => {
            let old_members = std::mem::take(&mut members);
            for member in new_members {
                let Ok(index) = find_member(&old_members, &member.0) else {
                    members.extend(types::new_fields(std::slice::from_ref(member), last_id));
                    continue;
                };
                let mut kept = old_members[index].clone();
                change_field_type(&mut kept, &member.1, last_id)?;
                members.push(kept);
            }
        }
        (Type::List(_), HiveType::Array(_)) | (Type::Map(_), HiveType::Map(..)) => {
            for (member, member_type) in members.iter_mut().zip(new_type.get_member_types()) {
                change_field_type(member, member_type, last_id)?;
            }
        }
        _ => return promote_field(field, new_type),
    }
    *field.field_type = replace_members(&field.field_type, members)?;
    Ok(())
}

fn promote_field(field: &mut NestedField, new_type: &HiveType) -> Result<()> {
    let stored = types::from_hive(new_type, &mut 0);
    let (old, new) = (types::to_hive(&field.field_type)?, types::to_hive(&stored)?);
    if !types::can_promote(&old, &new) {
        let message = format!(
            "changing column {} from {old} to {new_type} is not supported",
            field.name
        );
        return Err(Error::unsupported(message).with_help(
            "Iceberg widens int to bigint, float to double, and the precision of a decimal",
        ));
    }
    if old != new {
        let promote = |default: &Option<Literal>| {
            let value = types::to_default_value(field, default.as_ref()?)?;
            value::to_datum(&value, &new).map(Literal::from)
        };
        (field.initial_default, field.write_default) = (
            promote(&field.initial_default),
            promote(&field.write_default),
        );
        *field.field_type = stored;
    }
    Ok(())
}
