//! The tables of the model as plain data, and the rows that they hold.

use std::collections::{BTreeMap, BTreeSet};

pub type Name = &'static str;
/// A value, or NULL. A text column holds the number `7` as `k7`.
pub type Cell = Option<i64>;
pub type Row = BTreeMap<Name, Cell>;
/// A table and a key.
pub type RowId = (Name, Vec<i64>);
pub type State = BTreeMap<RowId, Row>;

/// Issued ids start here, so they differ from the keys that a case chooses.
pub const FIRST_ISSUED: i64 = 1000;
pub const JUNCTION: Name = "invoice_tag";
pub const VERSION: Name = "revision";
pub const TENANT: Name = "tenant";
/// The table whose relation a case may declare anew.
pub const DECLARED: Name = "refund";

pub struct Table {
    pub name: Name,
    pub key: &'static [Name],
    /// The columns outside the key.
    pub columns: &'static [Name],
    /// The tenant is one of them.
    pub fixed: &'static [Name],
    /// What its `belongs_to` relation declares. The database's own constraints have no action.
    pub on_delete: OnDelete,
    pub unique: &'static [Name],
    /// The columns for `reuse_by` and `upsert_by`.
    pub natural_key: &'static [Name],
    pub fields: &'static [Field],
    pub issues_ids: bool,
    pub has_hooks: bool,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Field {
    pub name: Name,
    pub kind: Kind,
    pub target: Name,
    /// The foreign key. For many-to-many it is the junction's, to the field's owner.
    pub column: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    BelongsTo,
    HasOne,
    HasMany,
    ManyToMany,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnDelete {
    NoAction,
    Restrict,
    SetNull,
    Cascade,
}

const fn field(name: Name, kind: Kind, target: Name, column: Name) -> Field {
    Field { name, kind, target, column }
}

const PLAIN: Table = Table {
    name: "",
    key: &["id"],
    columns: &[],
    fixed: &[],
    on_delete: OnDelete::NoAction,
    unique: &[],
    natural_key: &[],
    fields: &[],
    issues_ids: true,
    has_hooks: true,
};

/// Parents come before their children.
pub static TABLES: [Table; 9] = [
    Table {
        name: "region",
        columns: &["n"],
        fields: &[field("clients", Kind::HasMany, "client", "region_id")],
        ..PLAIN
    },
    Table {
        name: "client",
        key: &["code"],
        columns: &[TENANT, "region_id", "n"],
        fixed: &[TENANT],
        on_delete: OnDelete::Cascade,
        fields: &[
            field("region", Kind::BelongsTo, "region", "region_id"),
            field("invoices", Kind::HasMany, "invoice", "client_code"),
        ],
        issues_ids: false,
        ..PLAIN
    },
    Table {
        name: "invoice",
        columns: &[TENANT, VERSION, "name", "client_code", "n"],
        fixed: &[TENANT],
        unique: &[TENANT, "name"],
        natural_key: &[TENANT, "name"],
        fields: &[
            field("client", Kind::BelongsTo, "client", "client_code"),
            field("items", Kind::HasMany, "item", "invoice_id"),
            field("cover", Kind::HasOne, "cover", "invoice_id"),
            field("tags", Kind::ManyToMany, "tag", "invoice_id"),
        ],
        ..PLAIN
    },
    Table {
        name: "item",
        columns: &["invoice_id", "n"],
        fixed: &["invoice_id"],
        fields: &[
            field("invoice", Kind::BelongsTo, "invoice", "invoice_id"),
            field("notes", Kind::HasMany, "note", "item_id"),
            field("refunds", Kind::HasMany, "refund", "item_id"),
        ],
        ..PLAIN
    },
    Table {
        name: "note",
        columns: &["item_id", "n"],
        fixed: &["item_id"],
        fields: &[field("item", Kind::BelongsTo, "item", "item_id")],
        ..PLAIN
    },
    Table {
        name: "refund",
        columns: &["item_id", "n"],
        on_delete: OnDelete::Restrict,
        fields: &[field("item", Kind::BelongsTo, "item", "item_id")],
        ..PLAIN
    },
    Table { name: "cover", columns: &["invoice_id", "n"], unique: &["invoice_id"], ..PLAIN },
    Table {
        name: "tag",
        columns: &[TENANT, "name", "n"],
        fixed: &[TENANT],
        unique: &[TENANT, "name"],
        natural_key: &["name"],
        has_hooks: false,
        ..PLAIN
    },
    Table { name: JUNCTION, key: &["invoice_id", "tag_id"], issues_ids: false, ..PLAIN },
];

pub fn table(name: &str) -> &'static Table {
    TABLES.iter().find(|table| table.name == name).unwrap()
}

impl Table {
    pub fn all_columns(&self) -> impl Iterator<Item = Name> {
        self.key.iter().chain(self.columns).copied()
    }

    pub fn is_versioned(&self) -> bool {
        self.columns.contains(&VERSION)
    }

    pub fn has_tenant(&self) -> bool {
        self.columns.contains(&TENANT)
    }

    /// The fixed foreign key that makes its rows parts.
    pub fn part_by(&self) -> Option<Name> {
        self.fixed.iter().copied().find(|&column| column != TENANT)
    }

    pub fn id_of(&self, row: &Row) -> Option<RowId> {
        let key = self.key.iter().map(|column| *row.get(column)?);
        Some((self.name, key.collect::<Option<_>>()?))
    }

    /// What the unique index holds for a row, if anything.
    pub fn unique_value(&self, row: &Row) -> Option<Vec<i64>> {
        let value: Vec<_> = self.unique.iter().map(|column| row[column]).collect::<Option<_>>()?;
        (!value.is_empty()).then_some(value)
    }
}

/// The table that a column points at. A column's name means the same in every table.
pub fn parent_table(column: &str) -> Option<Name> {
    match column {
        "region_id" => Some("region"),
        "client_code" => Some("client"),
        "invoice_id" => Some("invoice"),
        "item_id" => Some("item"),
        "tag_id" => Some("tag"),
        _ => None,
    }
}

pub fn parent(column: &str, value: Cell) -> Option<RowId> {
    Some((parent_table(column)?, vec![value?]))
}

pub fn is_nullable(table: &str, column: &str) -> bool {
    matches!(column, "region_id" | "client_code" | "name") || column == TENANT && table != "invoice"
}

pub fn is_text(column: &str) -> bool {
    matches!(column, "code" | "client_code" | "name")
}

pub fn default_value(column: &str) -> Cell {
    (column == "n").then_some(0)
}

/// The rows that point at `owner`, each with its foreign key.
pub fn children(state: &State, owner: &RowId) -> Vec<(RowId, Name)> {
    let mut found = Vec::new();
    for (id, row) in state {
        for (&column, &value) in row {
            if value == Some(owner.1[0]) && parent_table(column) == Some(owner.0) {
                found.push((id.clone(), column));
            }
        }
    }
    found
}

/// Whether the rows meet every NOT NULL, foreign key and unique index.
pub fn meets_constraints(state: &State) -> bool {
    let mut taken = BTreeSet::new();
    state.iter().all(|(id, row)| {
        let is_valid = |(&column, &value): (&Name, &Cell)| {
            (value.is_some() || is_nullable(id.0, column))
                && parent(column, value).is_none_or(|parent| state.contains_key(&parent))
        };
        row.iter().all(is_valid)
            && table(id.0).unique_value(row).is_none_or(|value| taken.insert((id.0, value)))
    })
}
