//! The values on which some drivers panic. Each function says what such a value is.

use sea_orm::{ColumnType, Value};

use super::is_variant;
use crate::graph::model::Column;

/// A `u64` that is no `i64`, alone or in an array. Only MySQL takes one.
pub(super) fn huge_number(value: &Value) -> Option<&'static str> {
    match value {
        Value::BigUnsigned(Some(n)) if *n > i64::MAX as u64 => Some("a number above i64::MAX"),
        #[cfg(feature = "sqlx-postgres")]
        Value::Array(_, Some(items)) => items.iter().find_map(huge_number),
        _ => None,
    }
}

/// An array, a vector or a network address. Only PostgreSQL takes one.
pub(super) fn rich_type(value: &Value, column: &Column) -> Option<&'static str> {
    use ColumnType::{Array, Cidr, Inet, MacAddr, Vector};

    let is_rich = matches!(column.column_type, Array(_) | Vector(_) | Inet | Cidr | MacAddr)
        && is_variant(value, &["Array", "Vector", "IpNetwork", "MacAddress"]);
    is_rich.then_some("a type of value that this database's driver cannot send")
}
