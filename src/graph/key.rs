//! Comparing keys as the database does.

use std::fmt;

use sea_orm::Value;

/// The values of some columns of one row. An `i32` equals the same `i64`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Integer(i128),
    Other(Value),
    Composite(Vec<Key>),
}

impl Key {
    /// `None` if a column is unset or NULL, as then it names no row.
    pub fn new(mut values: impl ExactSizeIterator<Item = Option<Value>>) -> Option<Self> {
        if values.len() == 1 {
            return Self::of(values.next()??);
        }
        values.map(|value| Self::of(value?)).collect::<Option<_>>().map(Self::Composite)
    }

    pub fn of(value: Value) -> Option<Self> {
        integer(&value).map(Self::Integer).or_else(|| value.is_some().then_some(Self::Other(value)))
    }
}

pub(super) fn integer(value: &Value) -> Option<i128> {
    match *value {
        Value::TinyInt(n) => n.map(i128::from),
        Value::SmallInt(n) => n.map(i128::from),
        Value::Int(n) => n.map(i128::from),
        Value::BigInt(n) => n.map(i128::from),
        Value::TinyUnsigned(n) => n.map(i128::from),
        Value::SmallUnsigned(n) => n.map(i128::from),
        Value::Unsigned(n) => n.map(i128::from),
        Value::BigUnsigned(n) => n.map(i128::from),
        _ => None,
    }
}

/// `n` in each integer type that holds it.
pub(super) fn in_every_type(n: i128) -> impl Iterator<Item = Value> {
    [
        i64::try_from(n).map(Value::from),
        i32::try_from(n).map(Value::from),
        i16::try_from(n).map(Value::from),
        i8::try_from(n).map(Value::from),
        u64::try_from(n).map(Value::from),
        u32::try_from(n).map(Value::from),
        u16::try_from(n).map(Value::from),
        u8::try_from(n).map(Value::from),
    ]
    .into_iter()
    .flatten()
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(n) => write!(f, "{n}"),
            Self::Other(value) => write!(f, "{value:?}"),
            Self::Composite(parts) => {
                let parts: Vec<_> = parts.iter().map(Self::to_string).collect();
                write!(f, "({})", parts.join(", "))
            }
        }
    }
}
