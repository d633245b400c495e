//! `#[key_table]` on an `impl ActiveModelBehavior`.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{
    Error, FnArg, Ident, ImplItem, ImplItemFn, ItemImpl, Pat, Result, parse_quote, spanned::Spanned,
};

use crate::{NOT_AN_INTEGER, Private, options::Options, relation};

pub fn expand(options: &Options, behavior: &mut ItemImpl) -> Result<TokenStream> {
    let name = behavior.trait_.as_ref().and_then(|(_, path, _)| path.segments.last());
    if name.is_none_or(|name| name.ident != "ActiveModelBehavior") {
        let span = name.map_or(behavior.self_ty.span(), Spanned::span);
        return Err(Error::new(
            span,
            "`#[key_table]` goes on `impl ActiveModelBehavior for ActiveModel`",
        ));
    }
    let is_for_an_impl = |key: &&Ident| {
        ["nested", "assign", "version", "fixed", "tenant"].iter().any(|it| *key == it)
    };
    if let Some(key) = options.given.iter().find(|key| !is_for_an_impl(key)) {
        let message = format!(
            "`{key}` is an option of the entity; put it on the `Model`, or set the constant in `impl KeyedEntity for Entity`"
        );
        return Err(Error::new(key.span(), message));
    }
    let model = behavior.self_ty.clone();
    let entity = quote!(<#model as #Private::sea_orm::ActiveModelTrait>::Entity);
    // The `Model` may say `assign = false` for both.
    let is_assigned = (!options.has_own_key).then(|| {
        quote!({
            #[allow(unused_imports)]
            use #Private::probes::*;
            #Private::KeyOf::<#entity>::IS_ASSIGNED
        })
    });
    let registration = complete(behavior, is_assigned.as_ref(), true)?;
    let guards = options.guards.register(&quote!(#model), None)?;

    let key = quote!(::sea_orm_key_table::Id<#entity>);
    let key_check = is_assigned.map(|is_assigned| quote_spanned! {model.span()=>
        const _: () = ::core::assert!(
            !#is_assigned
                || (::core::mem::size_of::<#key>() <= 8 && <#key as #Private::sea_orm::PrimaryKeyArity>::ARITY == 1),
            #NOT_AN_INTEGER
        );
    });
    let nested_model = quote!(<#entity as #Private::sea_orm::EntityTrait>::ActiveModelEx);
    let nested = options
        .nested
        .as_ref()
        .map(|relations| relation::implement_nested(&nested_model, relations, false));
    Ok(quote! {
        #[automatically_derived]
        impl #Private::HasHook for #model {}
        #key_check
        #registration
        #guards
        #nested
    })
}

/// Makes `before_save` assign the id if `is_assigned`, a constant expression, is there and true. Gives
/// the items that tell graphs of the flat model and its hooks.
pub fn complete(
    behavior: &mut ItemImpl,
    is_assigned: Option<&TokenStream>,
    may_be_guarded: bool,
) -> Result<TokenStream> {
    // A macro call among the items may expand to any hook, but for the one that is added here.
    let has_macro = behavior.items.iter().any(|item| matches!(item, ImplItem::Macro(_)));
    let before_save =
        method(behavior, "before_save").is_some() || (has_macro && is_assigned.is_none());
    let [after_save, before_delete, after_delete] = ["after_save", "before_delete", "after_delete"]
        .map(|name| has_macro || method(behavior, name).is_some());
    if let Some(is_assigned) = is_assigned {
        assign_first(behavior, &quote!(#Private::Hook::<#is_assigned>::assign_id))?;
    }
    let guarded = may_be_guarded.then(|| guard_hooks(behavior, has_macro));
    let has_async_trait = behavior.attrs.iter().any(|attribute| {
        attribute.path().segments.last().is_some_and(|last| last.ident == "async_trait")
    });
    if !has_async_trait {
        behavior.attrs.push(parse_quote!(#[#Private::async_trait]));
    }

    let model = &behavior.self_ty;
    let has_sequence = is_assigned
        .map_or(quote!(false), |it| quote!(#Private::Hook::<#it>::has_sequence::<#model>()));
    let mergeable = relation::implement_mergeable(&quote!(#model));
    Ok(quote! {
        #mergeable
        #guarded
        #Private::inventory::submit! {
            #Private::Registration {
                model: ::core::any::TypeId::of::<#model>,
                hooks: #Private::Hooks {
                    before_save: #before_save,
                    after_save: #after_save,
                    before_delete: #before_delete,
                    after_delete: #after_delete,
                    has_sequence: #has_sequence,
                },
            }
        }
        #Private::inventory::submit!(#Private::KnownEntity(<#model as #Private::Mergeable>::entity));
    })
}

/// Makes `before_save` call `assign`, ahead of whatever it does already.
fn assign_first(behavior: &mut ItemImpl, assign: &TokenStream) -> Result<()> {
    if let Some(method) = method(behavior, "before_save") {
        return prepend(method, assign);
    }
    behavior.items.push(parse_quote! {
        async fn before_save<C>(mut self, db: &C, insert: bool) -> ::core::result::Result<Self, #Private::sea_orm::DbErr>
        where
            C: #Private::sea_orm::ConnectionTrait,
        {
            #assign(&mut self, db, insert, false).await?;
            ::core::result::Result::Ok(self)
        }
    });
    Ok(())
}

/// Makes the `before_` hooks refuse SeaORM's own calls, where they would bypass a guard. If a hook is out of
/// reach, gives a check that the entity has no version.
fn guard_hooks(behavior: &mut ItemImpl, has_macro: bool) -> TokenStream {
    let (model, error) = (behavior.self_ty.clone(), quote!(#Private::sea_orm::DbErr));
    let version =
        quote!(#[allow(unused_imports)] use #Private::probes::*; #Private::VersionOf::<#model>);
    let result =
        quote!(-> ::core::result::Result<Self, #error> { ::core::result::Result::Ok(self) });
    let connection = quote!(C: #Private::sea_orm::ConnectionTrait);
    let empty_hooks: [ImplItemFn; 2] = [
        parse_quote!(async fn before_save<#connection>(self, _: &C, _: bool) #result),
        parse_quote!(async fn before_delete<#connection>(self, _: &C) #result),
    ];
    let mut is_whole = true;
    for empty in empty_hooks {
        let name = empty.sig.ident.to_string();
        if method(behavior, &name).is_none() && !has_macro {
            behavior.items.push(empty.into());
        }
        let is_plain = |hook: &&mut ImplItemFn| {
            hook.sig.asyncness.is_some() && !hook.attrs.iter().any(|it| it.path().is_ident("cfg"))
        };
        let Some(hook) = method(behavior, &name).filter(is_plain) else {
            is_whole = false;
            continue;
        };
        let mut inputs = hook.sig.inputs.iter_mut();
        let check = match (inputs.next(), inputs.nth(1)) {
            (Some(FnArg::Receiver(receiver)), Some(FnArg::Typed(insert))) => {
                receiver.mutability.get_or_insert_default();
                let (this, insert) = (receiver.self_token, bind(&mut insert.pat, "insert"));
                quote!(before_save(&mut #this, #insert))
            }
            _ => quote!(before_delete()),
        };
        hook.block.stmts.insert(0, parse_quote!({ #version::#check?; }));
    }
    let message = "a version needs `before_save` and `before_delete` to be absent or plain `async fn`s: put \
                   `#[key_table]` above `#[async_trait]`, and take `cfg` and macro calls out of the `impl`";
    match is_whole {
        true => quote!(),
        false => {
            quote_spanned!(model.span()=> const _: () = ::core::assert!(!{ #version::IS_VERSIONED }, #message);)
        }
    }
}

fn method<'a>(behavior: &'a mut ItemImpl, name: &str) -> Option<&'a mut ImplItemFn> {
    behavior.items.iter_mut().find_map(|item| match item {
        ImplItem::Fn(method) if method.sig.ident == name => Some(method),
        _ => None,
    })
}

fn prepend(method: &mut ImplItemFn, assign: &TokenStream) -> Result<()> {
    if let Some(cfg) = method.attrs.iter().find(|attribute| attribute.path().is_ident("cfg")) {
        let message =
            "without this `before_save` nothing would assign the id; move the `cfg` into its body";
        return Err(Error::new_spanned(cfg, message));
    }
    let signature = &mut method.sig;
    if signature.asyncness.is_none() {
        let message = "put `#[key_table]` above `#[async_trait]`, so that it sees this `async fn`";
        return Err(Error::new(signature.ident.span(), message));
    }
    let span = signature.paren_token.span.join();
    let mut inputs = signature.inputs.iter_mut();
    let (Some(FnArg::Receiver(receiver)), Some(FnArg::Typed(db)), Some(FnArg::Typed(insert))) =
        (inputs.next(), inputs.next(), inputs.next())
    else {
        return Err(Error::new(span, "expected `before_save(self, db: &C, insert: bool)`"));
    };
    receiver.mutability.get_or_insert_default();
    let this = receiver.self_token;
    let (db, insert) = (bind(&mut db.pat, "db"), bind(&mut insert.pat, "insert"));
    method.block.stmts.insert(0, parse_quote!(#assign(&mut #this, #db, #insert, true).await?;));
    Ok(())
}

/// The name of a parameter, after giving it one if it is `_`.
fn bind(pattern: &mut Pat, name: &str) -> Ident {
    if let Pat::Ident(pattern) = pattern {
        return pattern.ident.clone();
    }
    let name = Ident::new(name, Span::mixed_site());
    *pattern = parse_quote!(#name);
    name
}
