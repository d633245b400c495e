//! Reading SeaORM's own attributes.

use proc_macro2::Span;
use syn::{
    Attribute, Expr, Lit, LitStr, Meta, Result, Token, punctuated::Punctuated, spanned::Spanned,
};

/// The entries of a field's `#[sea_orm(..)]` attributes.
pub struct SeaOrm(Vec<Meta>);

impl SeaOrm {
    pub fn parse(attributes: &[Attribute]) -> Result<Self> {
        let mut entries = Vec::new();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("sea_orm"))
        {
            entries.extend(
                attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?,
            );
        }
        Ok(Self(entries))
    }

    pub fn has(&self, key: &str) -> bool {
        self.span_of(key).is_some()
    }

    pub fn text(&self, key: &str) -> Option<&LitStr> {
        match self.value(key)? {
            Lit::Str(text) => Some(text),
            _ => None,
        }
    }

    pub fn span_of(&self, key: &str) -> Option<Span> {
        self.0.iter().find(|entry| entry.path().is_ident(key)).map(|entry| entry.path().span())
    }

    pub fn value(&self, key: &str) -> Option<&Lit> {
        self.0.iter().rev().find_map(|entry| match entry {
            Meta::NameValue(entry) if entry.path.is_ident(key) => match &entry.value {
                Expr::Lit(value) => Some(&value.lit),
                _ => None,
            },
            _ => None,
        })
    }
}
