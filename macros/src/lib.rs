//! The `#[key_table]` attribute. Use it through `sea-orm-key-table`, which documents it.

mod attributes;
mod behavior;
mod guards;
mod model;
mod options;
mod relation;

use proc_macro::TokenStream;
use quote::{ToTokens, quote};
use syn::Item;

use crate::options::Options;

const NOT_AN_INTEGER: &str =
    "`#[key_table]` needs a primary key of one integer column, or a newtype of one";

// The docs are on the re-export, where their examples can be compiled.
#[proc_macro_attribute]
pub fn key_table(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut item = syn::parse_macro_input!(item as Item);
    let arguments = proc_macro2::TokenStream::from(arguments);
    let generated = Options::parse(arguments.clone()).and_then(|options| match &mut item {
        Item::Struct(model) => model::expand(&options, model),
        Item::Impl(behavior) => behavior::expand(&options, behavior),
        other => Err(syn::Error::new_spanned(
            other,
            "`#[key_table]` goes on an entity's `Model`, or on its `impl ActiveModelBehavior`",
        )),
    });
    let generated = generated.unwrap_or_else(|error| {
        // The item stays, with what the attribute would owe it, so that this is the only error.
        let mut tokens = error.into_compile_error();
        if let Item::Struct(model) = &item {
            tokens.extend(model::stand_in(model, &arguments));
        }
        tokens
    });
    quote!(#item #generated).into()
}

/// The path of the hidden module that generated code goes through.
struct Private;

impl ToTokens for Private {
    fn to_tokens(&self, tokens: &mut proc_macro2::TokenStream) {
        tokens.extend(quote!(::sea_orm_key_table::__private));
    }
}
