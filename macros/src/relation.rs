//! Describing the relation fields of a nested model.

use heck::ToUpperCamelCase;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{
    Attribute, Error, Field, GenericArgument, Ident, LitStr, Path, PathArguments, PathSegment,
    Result, Type, ext::IdentExt, meta::ParseNestedMeta, parse::Parser, parse_quote, token,
};

use crate::{Private, attributes::SeaOrm};

/// A relation field, and the way to its rows.
pub struct Relation {
    field: Ident,
    /// The field's `cfg` attributes.
    conditions: Vec<Attribute>,
    way: Way,
}

enum Way {
    /// Whatever `Related` says.
    Related,
    /// A variant of `Relation`.
    Direct(Path),
    Via(Via),
}

struct Via {
    junction: Path,
    /// The junction's relation to this entity, by name.
    own: Option<String>,
    /// The junction's relation to the other entity, by name.
    other: String,
    reverse: bool,
}

impl Relation {
    /// The relation that a field of a `Model` declares, named as SeaORM names it.
    pub fn of_field(field: &Field) -> Result<Option<Self>> {
        let (Some(name), Some(entity)) = (&field.ident, related_entity(&field.ty)) else {
            return Ok(None);
        };
        let attributes = SeaOrm::parse(&field.attrs)?;
        let explicit = attributes.text("relation_enum").map(LitStr::value);
        let module = entity
            .segments
            .iter()
            .rev()
            .take(2)
            .next_back()
            .map(|segment| segment.ident.to_string());
        let is_declared = explicit.is_some()
            || ["belongs_to", "has_one", "has_many"].iter().any(|key| attributes.has(key));
        let variant = explicit.or(module).unwrap_or_default().to_upper_camel_case();

        let way = match attributes.text("via") {
            Some(via) => {
                let mut segments =
                    via.parse::<Path>()?.segments.into_iter().map(|segment| segment.ident);
                let (module, own) = (segments.next(), segments.next());
                Way::Via(Via {
                    junction: parse_quote!(super::#module::Entity),
                    own: own.map(|own| own.to_string()),
                    other: variant,
                    reverse: attributes.has("reverse"),
                })
            }
            None if is_declared => {
                let variant: Ident =
                    syn::parse_str(&variant).map_err(|error| Error::new(name.span(), error))?;
                let variant = format_ident!("{variant}", span = name.span());
                Way::Direct(parse_quote!(Relation::#variant))
            }
            None => Way::Related,
        };
        let conditions = field.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        Ok(Some(Self { field: name.clone(), conditions: conditions.cloned().collect(), way }))
    }

    /// Reads `nested(lines, boss(relation = Relation::Boss), tags(via = post_tag::Entity))`.
    pub fn parse_list(list: &ParseNestedMeta) -> Result<Vec<Self>> {
        let mut relations = Vec::new();
        let entries;
        syn::parenthesized!(entries in list.input);
        // Unlike `parse_nested_meta`, this takes an empty list.
        let parser = syn::meta::parser(|entry| {
            let field = entry.path.require_ident()?.clone();
            let mut way = Way::Related;
            if entry.input.peek(token::Paren) {
                entry.parse_nested_meta(|option| way.read(&option))?;
            }
            relations.push(Self { field, conditions: Vec::new(), way });
            Ok(())
        });
        parser.parse2(entries.parse()?)?;
        Ok(relations)
    }

    /// The statement that adds this field to `relations`.
    fn describe(&self) -> TokenStream {
        let Self { field, conditions, .. } = self;
        let name = field.unraw().to_string();
        let access = quote!(|model: &mut Self| &mut model.#field);
        let route = match &self.way {
            Way::Related => quote!((&probe).related()),
            Way::Direct(variant) => {
                quote!(#Private::Route::direct(#Private::sea_orm::RelationTrait::def(&#variant)))
            }
            Way::Via(Via { junction, own, other, reverse }) => {
                let own = own.as_ref().map_or(quote!(None), |own| quote!(Some(#own)));
                let entity = entity_type(&quote!(probe.junction::<#junction>()));
                quote! {{
                    let via = #Private::Via { own: ::core::option::Option::#own, other: #other, reverse: #reverse };
                    probe.via::<#junction>(via, #entity, (&probe.junction::<#junction>()).self_via(), (&probe).related_via())
                }}
            }
        };
        let probe = quote!(#Private::Probe::of_field(#access));
        let target = entity_type(&probe);
        quote! {
            #(#conditions)*
            relations.add(#name, #access, || #target, || { let probe = #probe; #route });
        }
    }
}

/// An expression that describes the entity which `probe` stands for.
pub fn entity_type(probe: &TokenStream) -> TokenStream {
    quote!({
        let target = #probe;
        target.entity((&target).ids(), (&target).relations())
    })
}

impl Way {
    fn read(&mut self, option: &ParseNestedMeta) -> Result<()> {
        let key = option.path.require_ident()?.to_string();
        match (key.as_str(), &mut *self) {
            ("relation", Self::Related) => *self = Self::Direct(option.value()?.parse()?),
            ("via", Self::Related) => {
                let junction = option.value()?.parse()?;
                *self =
                    Self::Via(Via { junction, own: None, other: String::new(), reverse: false });
            }
            ("reverse", Self::Via(via)) => via.reverse = true,
            _ => {
                let expected = "expected `relation = Relation::Variant`, or `via = junction::Entity` and then maybe `reverse`";
                return Err(option.error(expected));
            }
        }
        Ok(())
    }
}

pub fn implement_mergeable(model: &TokenStream) -> TokenStream {
    let entity = entity_type(&quote!(#Private::Probe::<Self::Entity, Self::Entity>::NEW));
    quote! {
        #[automatically_derived]
        impl #Private::Mergeable for #model {
            #[allow(unused_imports, clippy::needless_borrow)]
            fn entity() -> #Private::EntityType {
                use #Private::probes::*;
                #entity
            }
        }
    }
}

/// Implements `Nested` for `nested_model`. Unless `is_complete`, there may be other relations.
pub fn implement_nested(
    nested_model: &TokenStream,
    relations: &[Relation],
    is_complete: bool,
) -> TokenStream {
    let describe = relations.iter().map(Relation::describe);
    let start = if is_complete { quote!(complete()) } else { quote!(partial::<Self>()) };
    let mergeable = implement_mergeable(nested_model);
    quote! {
        #mergeable
        #[automatically_derived]
        impl #Private::Nested for #nested_model {
            #[allow(unused_imports, unused_mut, unused_variables, clippy::needless_borrow)]
            fn relations() -> #Private::Relations {
                use #Private::probes::*;
                let mut relations = #Private::Relations::#start;
                #(#describe)*
                relations
            }
        }
    }
}

/// The `E` of `BelongsTo<E>`, `BelongsTo<Option<E>>`, `HasOne<E>` or `HasMany<E>`.
fn related_entity(ty: &Type) -> Option<&Path> {
    let outer = path_of(ty)?.segments.last()?;
    if !["BelongsTo", "HasOne", "HasMany"].iter().any(|name| outer.ident == name) {
        return None;
    }
    let inner = argument_of(outer)?;
    inner.segments.last().and_then(argument_of).or(Some(inner))
}

fn argument_of(segment: &PathSegment) -> Option<&Path> {
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return None };
    let GenericArgument::Type(ty) = arguments.args.first()? else { return None };
    path_of(ty)
}

fn path_of(ty: &Type) -> Option<&Path> {
    match ty {
        Type::Path(ty) => Some(&ty.path),
        _ => None,
    }
}
