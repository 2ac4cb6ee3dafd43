//! Applies a column change to a list of columns, and determines which type changes are lossless.

use datafusion_hive_model::ddl::{ColumnChange, ColumnDefinition, ColumnPosition};
use datafusion_hive_model::{Column, Error, HiveType, Result};

/// A column after the change.
#[derive(Clone, Debug)]
pub(super) struct EditedColumn {
    pub(super) column: Column,
    /// Its position before the change, unless it is new.
    pub(super) original_index: Option<usize>,
    /// The type that the statement gave it, which has the precision that a stored one lacks.
    pub(super) declared_type: Option<HiveType>,
}

impl EditedColumn {
    fn new(definition: &ColumnDefinition, origin: Option<usize>) -> Result<Self> {
        if let Some((property, _)) = definition.properties.first() {
            let name = &definition.name;
            return Err(Error::invalid(format!(
                "column {name}: property {property} is only for partition columns"
            )));
        }
        Ok(Self {
            column: definition.to_column(),
            original_index: origin,
            declared_type: Some(definition.hive_type.clone()),
        })
    }
}

/// Returns the data columns after `change`. If `positional` is true, files identify a column by
/// index and not by name.
pub(super) fn edit_columns(
    old: &[Column],
    keys: &[Column],
    change: &ColumnChange,
    positional: bool,
) -> Result<Vec<EditedColumn>> {
    let position = |name: &str| old.iter().position(|column| column.name == name);
    let is_key = |name: &str| keys.iter().any(|key| key.name == name);
    let find = |name: &str, if_exists: bool| match position(name) {
        None if is_key(name) => Err(Error::unsupported(format!(
            "changing partition column {name} is not supported"
        ))),
        None if !if_exists => Err(Error::not_found(format!("column {name} does not exist"))),
        found => Ok(found),
    };
    let kept = |(index, column): (usize, &Column)| EditedColumn {
        column: column.clone(),
        original_index: Some(index),
        declared_type: None,
    };
    let mut columns: Vec<_> = old.iter().enumerate().map(kept).collect();
    match change {
        ColumnChange::Add {
            columns: added,
            if_not_exists,
        } => {
            for definition in added {
                let name = &definition.name;
                if position(name).is_none() && !is_key(name) {
                    columns.push(EditedColumn::new(definition, None)?);
                } else if !if_not_exists {
                    return Err(Error::already_exists(format!(
                        "column {name} already exists"
                    )));
                }
            }
        }
        ColumnChange::Drop { name, if_exists } => {
            if let Some(index) = find(name, *if_exists)? {
                columns.remove(index);
            }
        }
        ColumnChange::Alter {
            name,
            if_exists,
            new_name,
            new_type,
            comment,
            position: new_position,
        } => {
            let Some(index) = find(name, *if_exists)? else {
                return Ok(columns);
            };
            let mut edited = columns.remove(index);
            let column = &mut edited.column;
            column.name = new_name.as_ref().unwrap_or(name).clone();
            column.comment = comment.clone().unwrap_or(column.comment.take());
            if let Some(new_type) = new_type {
                column.type_name = new_type.to_string();
                edited.declared_type = Some(new_type.clone());
            }
            let index = match new_position {
                None => index,
                Some(ColumnPosition::First) => 0,
                Some(ColumnPosition::After(other)) => (columns.iter())
                    .position(|edited| edited.column.name == *other)
                    .map(|before| before + 1)
                    .ok_or_else(|| Error::not_found(format!("column {other} does not exist")))?,
            };
            columns.insert(index, edited);
        }
        ColumnChange::Replace(definitions) => {
            let stays = |column: &Column| definitions.iter().any(|new| new.name == column.name);
            let renamed = |index: usize| (positional && !stays(old.get(index)?)).then_some(index);
            let replacement = |(index, definition): (usize, &ColumnDefinition)| {
                EditedColumn::new(
                    definition,
                    position(&definition.name).or_else(|| renamed(index)),
                )
            };
            columns = definitions
                .iter()
                .enumerate()
                .map(replacement)
                .collect::<Result<_>>()?;
        }
    }
    Ok(columns)
}

/// How a file format identifies the values of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ColumnLayout {
    /// By name: Parquet, ORC, Avro and JSON.
    Named,
    /// By position, as text or with a type of its own.
    Positional,
    /// By position, in bytes that only the declared type can decode: binary RCFile.
    Untyped,
}

/// Whether each value written as `from` reads the same as `to`.
pub(super) fn keeps_values(from: &HiveType, to: &HiveType, layout: ColumnLayout) -> bool {
    use HiveType::{
        Array, BigInt, Binary, Char, Decimal, Double, Float, Int, Map, SmallInt, String, Struct,
        TinyInt, Varchar,
    };
    // The most digits that a value has before the point, and after it.
    let digits = |number: &HiveType| match *number {
        TinyInt => Some((3, 0)),
        SmallInt => Some((5, 0)),
        Int => Some((10, 0)),
        BigInt => Some((19, 0)),
        Decimal { precision, scale } => Some((precision - scale, scale)),
        _ => None,
    };
    let fits =
        || matches!((digits(from), digits(to)), (Some(a), Some(b)) if a.0 <= b.0 && a.1 <= b.1);
    match (from, to) {
        _ if from == to => true,
        (Array(from), Array(to)) => keeps_values(from, to, layout),
        (Map(key, from), Map(new_key, to)) => {
            keeps_values(key, new_key, layout) && keeps_values(from, to, layout)
        }
        (Struct(from), Struct(to)) => from.iter().enumerate().all(|(index, (name, from))| {
            let field = match layout {
                ColumnLayout::Named => to.iter().find(|(other, _)| other == name),
                _ => to.get(index).filter(|(other, _)| other == name),
            };
            field.is_some_and(|(_, to)| keeps_values(from, to, layout))
        }),
        (Varchar(from) | Char(from), Varchar(to)) | (Char(from), Char(to)) => from <= to,
        (Varchar(_) | Char(_), String) | (Int, BigInt) => true,
        (Decimal { .. }, Decimal { .. }) => fits(),
        _ if layout == ColumnLayout::Untyped => false,
        (TinyInt | SmallInt, Float) | (TinyInt | SmallInt | Int | Float, Double) => true,
        (TinyInt | SmallInt | Int | BigInt, _) if fits() => true,
        (_, String) => from.is_scalar() && *from != Binary,
        _ => false,
    }
}
