//! Reading SeaORM's own attributes.

use proc_macro2::Span;
use syn::{
    Attribute, Expr, Lit, LitStr, Meta, Result, Token, punctuated::Punctuated, spanned::Spanned,
};

/// The entries of a field's `#[sea_orm(..)]` attributes.
///
/// The compiler leaves a field's `cfg_attr` for the derives to see expanded, and an attribute macro
/// cannot evaluate it. So its entries count as present, and each keeps its conditions.
pub struct SeaOrm(Vec<(Meta, Vec<Meta>)>);

impl SeaOrm {
    pub fn parse(attributes: &[Attribute]) -> Result<Self> {
        let mut entries = Self(Vec::new());
        attributes.iter().try_for_each(|attribute| entries.read(&attribute.meta, &[]))?;
        Ok(entries)
    }

    fn read(&mut self, attribute: &Meta, conditions: &[Meta]) -> Result<()> {
        let Meta::List(list) = attribute else { return Ok(()) };
        let parts = || list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
        if list.path.is_ident("sea_orm") {
            self.0.extend(parts()?.into_iter().map(|entry| (entry, conditions.to_vec())));
        } else if list.path.is_ident("cfg_attr") {
            // What is no list of attributes is for the compiler to judge.
            let mut parts = parts().into_iter().flatten();
            let conditions: Vec<_> = conditions.iter().cloned().chain(parts.next()).collect();
            parts.try_for_each(|inner| self.read(&inner, &conditions))?;
        }
        Ok(())
    }

    /// What must hold for the entry `key` to be there.
    pub fn conditions_of(&self, key: &str) -> &[Meta] {
        self.0
            .iter()
            .find(|(entry, _)| entry.path().is_ident(key))
            .map_or(&[], |(_, conditions)| conditions)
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
        self.0
            .iter()
            .map(|(entry, _)| entry.path())
            .find(|path| path.is_ident(key))
            .map(Spanned::span)
    }

    pub fn value(&self, key: &str) -> Option<&Lit> {
        self.0.iter().rev().find_map(|(entry, _)| match entry {
            Meta::NameValue(entry) if entry.path.is_ident(key) => match &entry.value {
                Expr::Lit(value) => Some(&value.lit),
                _ => None,
            },
            _ => None,
        })
    }
}
