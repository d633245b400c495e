//! `#[key_table]` on an entity's `Model`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Attribute, Error, Field, ItemImpl, ItemStruct, Lit, Result, Type, parse_quote, spanned::Spanned,
};

use crate::{
    NOT_AN_INTEGER, Private,
    attributes::SeaOrm,
    behavior,
    options::Options,
    relation::{self, Relation},
};

pub fn expand(options: &Options, model: &mut ItemStruct) -> Result<TokenStream> {
    if let Some(nested) = options.find("nested") {
        let message =
            "`nested` is for an `impl ActiveModelBehavior`; a `Model` shows its relations itself";
        return Err(Error::new(nested.span(), message));
    }
    // Below `#[sea_orm::model]`, the attribute is copied onto both structs that it generates.
    if model.ident == "ModelEx" {
        return nested(model);
    }
    let key = if options.has_own_key {
        quote!(impl #Private::OwnKey for Entity {})
    } else {
        let (key_check, constants) =
            (claim_key(model, options.find("sequence").is_some())?, options.constants());
        quote! {
            #[automatically_derived]
            impl ::sea_orm_key_table::KeyedEntity for Entity {
                #constants
            }
            #key_check
        }
    };
    let guards = options.guards.register(&quote!(ActiveModel), Some(model))?;
    let marker = key_marker(model)?;
    let nested =
        if model.attrs.iter().any(generates_nested_model) { nested(model)? } else { quote!() };
    let hook = match options.find("custom_hooks") {
        Some(key) => quote_spanned! {key.span()=>
            const _: () = {
                const fn has_hook<A: #Private::HasHook>() {}
                has_hook::<ActiveModel>()
            };
        },
        None => {
            let mut behavior: ItemImpl =
                parse_quote!(impl #Private::sea_orm::ActiveModelBehavior for ActiveModel {});
            let registration = behavior::complete(
                &mut behavior,
                (!options.has_own_key).then(|| quote!(true)).as_ref(),
                options.guards.fields().next().is_some(),
            )?;
            quote!(#behavior #registration)
        }
    };
    Ok(quote!(#key #guards #marker #hook #nested))
}

/// Registers the code by which `reference` makes the key's fields `Unchanged`.
fn key_marker(model: &ItemStruct) -> Result<TokenStream> {
    let mut marks = Vec::new();
    for field in &model.fields {
        let (attributes, name) = (SeaOrm::parse(&field.attrs)?, &field.ident);
        let conditions = attributes.conditions_of("primary_key");
        let cfgs = field.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        marks.extend(attributes.has("primary_key").then(|| {
            quote! {
                #(#cfgs)* #(#[cfg(#conditions)])*
                #Private::mark_unchanged(&mut model.#name);
            }
        }));
    }
    Ok(quote! {
        #Private::inventory::submit! {
            #Private::KeyMarker {
                model: ::core::any::TypeId::of::<ActiveModel>,
                mark: |model| if let ::core::option::Option::Some(model) = model.downcast_mut::<ActiveModel>() { #(#marks)* },
            }
        }
    })
}

/// The `ActiveModelBehavior` that SeaORM's derives need, for a model whose attribute is wrong.
pub fn stand_in(model: &ItemStruct, arguments: &TokenStream) -> TokenStream {
    let has_own = arguments.clone().into_iter().any(|token| token.to_string() == "custom_hooks");
    if has_own || model.ident != "Model" {
        return quote!();
    }
    quote!(impl #Private::sea_orm::ActiveModelBehavior for ActiveModel {})
}

fn generates_nested_model(attribute: &Attribute) -> bool {
    let last = attribute.path().segments.last();
    last.is_some_and(|last| last.ident == "model" || last.ident == "compact_model")
}

fn nested(model: &ItemStruct) -> Result<TokenStream> {
    let relations = model.fields.iter().filter_map(|field| Relation::of_field(field).transpose());
    let relations = relations.collect::<Result<Vec<_>>>()?;
    Ok(relation::implement_nested(&quote!(ActiveModelEx), &relations, true))
}

/// Turns auto-increment off for the primary key, unless it `has_sequence`. Returns a check of its type.
fn claim_key(model: &mut ItemStruct, has_sequence: bool) -> Result<TokenStream> {
    let derive_follows = model.attrs.iter().any(|attribute| {
        !attribute.path().is_ident("doc")
            && attribute.to_token_stream().to_string().contains("DeriveEntityModel")
    });
    let mut key: Option<(&mut Field, SeaOrm)> = None;
    for field in &mut model.fields {
        let attributes = SeaOrm::parse(&field.attrs)?;
        match (attributes.span_of("primary_key"), &key) {
            (None, _) => {}
            (Some(_), None) => key = Some((field, attributes)),
            (Some(span), Some(_)) => {
                return Err(Error::new(
                    span,
                    format!(
                        "{NOT_AN_INTEGER}, and this key is composite; write `#[key_table(assign = false)]`"
                    ),
                ));
            }
        }
    }
    let Some((field, attributes)) = key else {
        return Err(Error::new(
            model.ident.span(),
            "`#[key_table]` needs a field with `#[sea_orm(primary_key)]`",
        ));
    };
    if is_known_not_to_be_an_integer(&field.ty) {
        return Err(Error::new_spanned(&field.ty, NOT_AN_INTEGER));
    }
    match attributes.value("auto_increment") {
        _ if has_sequence => {}
        Some(Lit::Bool(on)) if on.value => {
            return Err(Error::new(
                on.span,
                "the key table gives this key its values; remove `auto_increment = true`",
            ));
        }
        Some(_) => {}
        None if derive_follows => {
            let conditions = attributes.conditions_of("primary_key");
            field.attrs.push(match conditions {
                [] => parse_quote!(#[sea_orm(auto_increment = false)]),
                _ => parse_quote!(#[cfg_attr(all(#(#conditions),*), sea_orm(auto_increment = false))]),
            })
        }
        None => {
            let message = "put `#[key_table]` above `#[sea_orm::model]` and `#[derive(DeriveEntityModel)]`, so that it can turn `auto_increment` off";
            return Err(Error::new(Span::call_site(), message));
        }
    }
    // An alias or a newtype hides its name, but a string or a UUID is wider than any integer.
    let ty = &field.ty;
    Ok(quote_spanned! {ty.span()=>
        const _: () = ::core::assert!(::core::mem::size_of::<#ty>() <= 8, #NOT_AN_INTEGER);
    })
}

fn is_known_not_to_be_an_integer(ty: &Type) -> bool {
    const NAMES: [&str; 11] = [
        "String", "Uuid", "TextUuid", "Vec", "Option", "Decimal", "Date", "bool", "char", "f32",
        "f64",
    ];
    match ty {
        Type::Path(path) => path
            .path
            .segments
            .last()
            .is_some_and(|last| NAMES.iter().any(|name| last.ident == name)),
        Type::Group(group) => is_known_not_to_be_an_integer(&group.elem),
        _ => false,
    }
}
