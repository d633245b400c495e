//! Comparing the values that name a row.

use std::fmt;

use sea_orm::{
    Value,
    sea_query::{OptionEnum, ValueTuple},
};

/// The values of some columns of one row. As in the database, an `i32` equals the same `i64`, and an enum its text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    Integer(i64),
    /// Two integers, as in most junctions. Unlike a `Composite`, this allocates nothing.
    Pair(i64, i64),
    Other(Value),
    Composite(Vec<Key>),
}

/// A key in a form that has an order, which a `Value` lacks.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Integer(i128),
    Text(String),
    Composite(Vec<Place>),
}

impl Key {
    /// `None` if a column is unset or NULL, as then it names no row.
    #[inline]
    pub fn new(mut values: impl ExactSizeIterator<Item = Option<Value>>) -> Option<Self> {
        match values.len() {
            0 => None,
            1 => Self::of(values.next()??),
            2 => {
                let (a, b) = (values.next()??, values.next()??);
                match (as_i64(&a), as_i64(&b)) {
                    (Some(a), Some(b)) => Some(Self::Pair(a, b)),
                    _ => Some(Self::Composite(vec![Self::of(a)?, Self::of(b)?])),
                }
            }
            _ => values.map(|value| Self::of(value?)).collect::<Option<_>>().map(Self::Composite),
        }
    }

    #[inline]
    pub fn of(value: Value) -> Option<Self> {
        match (as_i64(&value), value) {
            (Some(n), _) => Some(Self::Integer(n)),
            (None, Value::Enum(OptionEnum::Some(it))) => {
                Some(Self::Other(it.value.into_owned().into()))
            }
            (None, value) => value.is_some().then_some(Self::Other(value)),
        }
    }

    pub fn of_all(values: &[Value]) -> Option<Self> {
        Self::new(values.iter().cloned().map(Some))
    }

    pub fn of_tuple(values: ValueTuple) -> Option<Self> {
        match values {
            ValueTuple::One(value) => Self::of(value),
            values => Self::new(values.into_iter().map(Some)),
        }
    }

    /// The key without what common collations ignore: case, and trailing spaces.
    pub fn loosened(self) -> Self {
        match self {
            Self::Other(Value::String(Some(text))) => {
                Self::Other(text.trim_end().to_lowercase().into())
            }
            Self::Composite(parts) => {
                Self::Composite(parts.into_iter().map(Self::loosened).collect())
            }
            other => other,
        }
    }

    /// Whether its text is all ASCII. Otherwise a collation may ignore more than [`loosened`](Self::loosened)
    /// takes away, such as an accent.
    pub fn is_ascii(&self) -> bool {
        match self {
            Self::Other(Value::String(Some(text))) => text.is_ascii(),
            Self::Other(Value::Char(Some(letter))) => letter.is_ascii(),
            Self::Composite(parts) => parts.iter().all(Self::is_ascii),
            _ => true,
        }
    }

    /// Its place in an order that is the same in every process, in whichever case each spells its keys.
    pub fn rank(&self) -> impl Ord + use<> {
        ((!self.is_exact()).then(|| self.clone().loosened().place()), self.place())
    }

    fn place(&self) -> Place {
        match self {
            Self::Integer(n) => Place::Integer((*n).into()),
            Self::Pair(a, b) => {
                Place::Composite(vec![Place::Integer((*a).into()), Place::Integer((*b).into())])
            }
            Self::Other(value) => {
                integer(value).map_or_else(|| Place::Text(value.to_string()), Place::Integer)
            }
            Self::Composite(parts) => Place::Composite(parts.iter().map(Self::place).collect()),
        }
    }

    /// Whether a database compares it just as Rust does. For text, a collation has a say.
    pub fn is_exact(&self) -> bool {
        match self {
            Self::Integer(_) | Self::Pair(..) => true,
            Self::Other(value) => !matches!(value, Value::String(_) | Value::Char(_)),
            Self::Composite(parts) => parts.iter().all(Self::is_exact),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(n) => write!(f, "{n}"),
            Self::Pair(a, b) => write!(f, "({a}, {b})"),
            Self::Other(value) => write!(f, "{value}"),
            Self::Composite(parts) => {
                let parts: Vec<_> = parts.iter().map(Self::to_string).collect();
                write!(f, "({})", parts.join(", "))
            }
        }
    }
}

#[inline]
pub(crate) fn integer(value: &Value) -> Option<i128> {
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

#[inline]
fn as_i64(value: &Value) -> Option<i64> {
    integer(value)?.try_into().ok()
}

/// Whether two values that the database finds equal are also the same for a fixed column: they may differ in
/// trailing spaces, as a `char(n)` pads its text, but not in case.
pub(crate) fn is_same_text(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::String(Some(a)), Value::String(Some(b))) => {
            a.trim_end_matches(' ') == b.trim_end_matches(' ')
        }
        (Value::Char(Some(a)), Value::String(Some(b))) => b.starts_with(*a),
        _ => Key::of(a.clone()) == Key::of(b.clone()),
    }
}

/// `n` in each integer type that holds it.
pub(crate) fn in_every_type(n: i128) -> impl Iterator<Item = Value> {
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

/// The values of a key in the form that SeaORM converts to the key's type.
pub(crate) fn value_tuple(mut parts: Vec<Value>) -> ValueTuple {
    match parts.len() {
        1 => ValueTuple::One(parts.remove(0)),
        2 => ValueTuple::Two(parts.remove(0), parts.remove(0)),
        3 => ValueTuple::Three(parts.remove(0), parts.remove(0), parts.remove(0)),
        _ => ValueTuple::Many(parts),
    }
}

#[cfg(test)]
mod tests {
    use super::Key;

    #[test]
    fn two_graphs_lock_in_one_order_although_they_spell_their_keys_otherwise() {
        let rank = |code: &str, line: i32| Key::of_all(&[code.into(), line.into()]).unwrap().rank();
        assert!(rank("a", 1) < rank("B", 1) && rank("A", 1) < rank("b", 1));
        assert!(rank("a", 1) < rank("A", 2) && rank("A", 1) < rank("a", 2));
        // Where case counts, these are two rows, and so need an order too.
        assert!(rank("A", 1) < rank("a", 1));
    }
}
