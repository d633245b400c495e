//! The options `version`, `tenant` and `fixed`.

use heck::ToUpperCamelCase;
use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::{Error, Ident, ItemStruct, Result, Token, ext::IdentExt, meta::ParseNestedMeta};

use crate::{Private, attributes::SeaOrm};

/// The fields that the three options name.
#[derive(Default)]
pub struct Guards {
    version: Option<Ident>,
    tenant: Option<Ident>,
    fixed: Vec<Ident>,
}

impl Guards {
    pub fn fields(&self) -> impl Iterator<Item = &Ident> {
        self.version.iter().chain(&self.tenant).chain(&self.fixed)
    }

    /// Reads `version(field)`, `tenant(field)` or `fixed(field, ..)`.
    pub fn read(&mut self, option: &ParseNestedMeta) -> Result<()> {
        let (name, list) = (option.path.require_ident()?.to_string(), option.input);
        let example = match &*name {
            "version" => "name one field: `version(revision)`",
            "tenant" => "name one field: `tenant(tenant_id)`",
            _ => "name its fields: `fixed(invoice_id)`",
        };
        if !list.peek(syn::token::Paren) {
            return Err(option.error(example));
        }
        let fields;
        syn::parenthesized!(fields in list);
        let fields = fields.parse_terminated(Ident::parse_any, Token![,])?;
        if fields.is_empty() || (name != "fixed" && fields.len() > 1) {
            return Err(option.error(example));
        }
        for field in fields {
            if self.fields().any(|known| *known == field) {
                let message = match name == "tenant" || self.tenant.as_ref() == Some(&field) {
                    true => format!(
                        "`{field}` is named twice; the `tenant` is fixed already and cannot be the `version`, so name it only there"
                    ),
                    false => format!(
                        "`{field}` is named twice; a column is either `fixed` or the `version`"
                    ),
                };
                return Err(Error::new(field.span(), message));
            }
            match &*name {
                "version" => self.version = Some(field),
                "tenant" => self.tenant = Some(field),
                _ => self.fixed.push(field),
            }
        }
        Ok(())
    }

    /// Registers the columns of the active `model`. `source` is its `Model`, if the attribute is on that.
    pub fn register(
        &self,
        model: &TokenStream,
        source: Option<&ItemStruct>,
    ) -> Result<TokenStream> {
        let mut tokens = TokenStream::new();
        for field in self.fields() {
            let (variant, is_version) =
                (variant(field, source)?, self.version.as_ref() == Some(field));
            let entity = quote!(<#model as #Private::sea_orm::ActiveModelTrait>::Entity as #Private::sea_orm::EntityTrait);
            let is_tenant = self.tenant.as_ref() == Some(field);
            // Only the tenant may be in the primary key.
            let key = if is_tenant {
                quote!(#Private::NoSuchVariant)
            } else {
                quote_spanned!(field.span()=> __Key::#variant)
            };
            let name =
                quote_spanned!(field.span()=> #Private::guarded_name(__Column::#variant, #key));
            let check = is_version.then(|| {
                let check =
                    quote_spanned!(field.span()=> |model| #Private::check_version(&model.#field));
                quote! {
                    impl #Private::Versioned for #model {}
                    const _: fn(&#model) = #check;
                }
            });
            tokens.extend(quote! {
                #[allow(dead_code, non_upper_case_globals)]
                const _: () = {
                    // A variant comes before a trait's constant, so this stands in for one that is missing.
                    trait __Otherwise {
                        const #variant: #Private::NoSuchVariant = #Private::NoSuchVariant;
                    }
                    impl<T> __Otherwise for T {}
                    type __Column = <#entity>::Column;
                    type __Key = <#entity>::PrimaryKey;
                    #Private::inventory::submit! {
                        #Private::GuardedColumn { model: ::core::any::TypeId::of::<#model>, name: || #name, is_version: #is_version, is_tenant: #is_tenant }
                    }
                };
                #check
            });
        }
        Ok(tokens)
    }
}

/// The variant of `Column` that SeaORM makes for `field`.
fn variant(field: &Ident, source: Option<&ItemStruct>) -> Result<Ident> {
    let mut name = field.unraw().to_string().to_upper_camel_case();
    if let Some(source) = source {
        let Some(declared) = source.fields.iter().find(|it| it.ident.as_ref() == Some(field))
        else {
            let names =
                Vec::from_iter(source.fields.iter().flat_map(|it| &it.ident).map(Ident::to_string));
            let message =
                format!("the `Model` has no field `{field}`; name one of `{}`", names.join("`, `"));
            return Err(Error::new(field.span(), message));
        };
        name = SeaOrm::parse(&declared.attrs)?.text("enum_name").map_or(name, |name| name.value());
    }
    let variant: Ident = syn::parse_str(&name).map_err(|error| Error::new(field.span(), error))?;
    Ok(format_ident!("{variant}", span = field.span()))
}
