//! The arguments of the attribute.

use std::{fmt::Display, ops::RangeInclusive, str::FromStr};

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Error, Ident, LitBool, LitInt, LitStr, Result, meta::ParseNestedMeta, parse::Parser};

use crate::{guards::Guards, relation::Relation};

const VALID: &str = "expected `name`, `start`, `max`, `block_size`, `seed`, `sequence` or \
                     `custom_hooks` on a `Model`, `nested` on an `impl`, or `assign`, `version`, `tenant` or `fixed` on either";

#[derive(Default)]
pub struct Options {
    name: Option<String>,
    start: Option<i64>,
    max: Option<(i64, Span)>,
    block_size: Option<u32>,
    seed: Option<bool>,
    /// Whether the entity says `assign = false`.
    pub has_own_key: bool,
    pub guards: Guards,
    pub nested: Option<Vec<Relation>>,
    /// The options as they were written.
    pub given: Vec<Ident>,
}

impl Options {
    pub fn parse(arguments: TokenStream) -> Result<Self> {
        let mut options = Self::default();
        syn::meta::parser(|meta| options.read(&meta)).parse2(arguments)?;
        if let Some((max, span)) = options.max
            && max < options.start.unwrap_or(1)
        {
            return Err(Error::new(span, "`max` must be at least `start`"));
        }
        let sequence = options.find("sequence");
        if let Some(key) = sequence.filter(|_| options.has_own_key) {
            return Err(Error::new(
                key.span(),
                "`sequence` assigns ids; remove it, or `assign = false`",
            ));
        }
        let no_counter =
            sequence.map(|_| "sequence").or(options.has_own_key.then_some("assign = false"));
        let of_the_counter = ["name", "start", "max", "block_size", "seed"]
            .into_iter()
            .find_map(|key| options.find(key));
        if let Some((key, cause)) = of_the_counter.zip(no_counter) {
            return Err(Error::new(
                key.span(),
                format!("with `{cause}` there is no counter for `{key}` to apply to"),
            ));
        }
        Ok(options)
    }

    /// The token of the option `key`, if it was given.
    pub fn find(&self, key: &str) -> Option<&Ident> {
        self.given.iter().find(|given| *given == key)
    }

    /// The constants of `KeyedEntity` that the options set.
    pub fn constants(&self) -> TokenStream {
        let option = quote!(::core::option::Option);
        let Self { name, start, block_size, seed, .. } = self;
        let max = self.max.map(|(max, _)| max);
        [
            name.as_ref()
                .map(|name| quote!(const NAME: #option<&'static str> = #option::Some(#name);)),
            start.map(|start| quote!(const START: i64 = #start;)),
            max.map(|max| quote!(const MAX: i64 = #max;)),
            block_size.map(|size| quote!(const BLOCK_SIZE: #option<u32> = #option::Some(#size);)),
            seed.map(|seed| quote!(const SEED: bool = #seed;)),
            self.find("sequence").map(|_| {
                quote!(
                    const SEQUENCE: bool = true;
                )
            }),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn read(&mut self, meta: &ParseNestedMeta) -> Result<()> {
        let key = meta.path.require_ident()?;
        if self.given.contains(key) {
            return Err(meta.error(format!("`{key}` is given twice")));
        }
        self.given.push(key.clone());
        match key.to_string().as_str() {
            "name" => self.name = Some(counter_name(&meta.value()?.parse()?)?),
            "start" => self.start = Some(number(meta, key, 1..=i64::MAX - 1)?.0),
            "max" => self.max = Some(number(meta, key, 1..=i64::MAX)?),
            "block_size" => self.block_size = Some(number(meta, key, 1..=u32::MAX)?.0),
            "seed" => self.seed = Some(meta.value()?.parse::<LitBool>()?.value),
            "assign" => self.has_own_key = !meta.value()?.parse::<LitBool>()?.value,
            "custom_hooks" | "sequence" => {}
            "version" | "tenant" | "fixed" => self.guards.read(meta)?,
            "nested" => self.nested = Some(Relation::parse_list(meta)?),
            _ => return Err(meta.error(format!("unknown option `{key}`; {VALID}"))),
        }
        Ok(())
    }
}

fn counter_name(literal: &LitStr) -> Result<String> {
    let name = literal.value();
    if name.is_empty() || name.contains('\0') || name.chars().count() > 255 {
        return Err(Error::new(
            literal.span(),
            "`name` must have 1 to 255 characters, none of them NUL",
        ));
    }
    Ok(name)
}

fn number<N>(meta: &ParseNestedMeta, key: &Ident, range: RangeInclusive<N>) -> Result<(N, Span)>
where
    N: FromStr<Err: Display> + PartialOrd + Display,
{
    let literal: LitInt = meta.value()?.parse()?;
    match literal.base10_parse() {
        Ok(number) if range.contains(&number) => Ok((number, literal.span())),
        _ => {
            let message = format!("`{key}` must be from {} to {}", range.start(), range.end());
            Err(Error::new_spanned(literal, message))
        }
    }
}
