//! Invoices of two tenants.

macro_rules! entities {
    ($form:ident, $key:ident) => {
        use crate::{edits::merged, entities::hooked::calls, harness::*};

        $form! {
            invoice "invoice" (version(revision), fixed(tenant)) (client, items, marks(via = super::invoice_mark::Entity)) {
                #[sea_orm(primary_key, auto_increment = false)]
                pub id: $key,
                pub tenant: Option<i32>,
                pub revision: i32,
                pub total: i32,
                pub client_id: Option<$key>,
                #[sea_orm(belongs_to, from = "client_id", to = "id")]
                pub client: BelongsTo<Option<super::client::Entity>>,
                #[sea_orm(has_many)]
                pub items: HasMany<super::item::Entity>,
                #[sea_orm(has_many, via = "invoice_mark")]
                pub marks: HasMany<super::mark::Entity>,
            }

            /// Two totals make it misbehave.
            async fn before_save<C: ConnectionTrait>(mut self, db: &C, _: bool) -> Result<Self, DbErr> {
                crate::entities::hooked::record("invoice".into());
                match self.total.try_as_ref() {
                    Some(-1) => (self.tenant, self.revision) = (sea_orm::Set(Some(9)), sea_orm::Set(99)),
                    Some(-2) => _ = ActiveModel { total: sea_orm::Set(0), ..self.clone() }.update(db).await?,
                    _ => {}
                }
                Ok(self)
            }
        }

        $form! {
            item "item" (fixed(invoice_id)) (invoice, notes) {
                #[sea_orm(primary_key, auto_increment = false)]
                pub id: $key,
                pub invoice_id: $key,
                pub amount: i32,
                #[sea_orm(belongs_to, from = "invoice_id", to = "id")]
                pub invoice: BelongsTo<super::invoice::Entity>,
                #[sea_orm(has_many)]
                pub notes: HasMany<super::note::Entity>,
            }
        }

        $form! {
            note "note" (fixed(item_id), version(revision)) (item) {
                #[sea_orm(primary_key, auto_increment = false)]
                pub id: $key,
                pub item_id: $key,
                pub revision: i64,
                pub length: i32,
                #[sea_orm(belongs_to, from = "item_id", to = "id")]
                pub item: BelongsTo<super::item::Entity>,
            }
        }

        $form! {
            client "client" (version(revision), fixed(tenant)) (invoices) {
                #[sea_orm(primary_key, auto_increment = false)]
                pub id: $key,
                pub tenant: i32,
                pub revision: i32,
                pub code: String,
                #[sea_orm(has_many)]
                pub invoices: HasMany<super::invoice::Entity>,
            }
        }

        $form! {
            mark "mark" (version(revision), fixed(tenant)) () {
                #[sea_orm(primary_key, auto_increment = false)]
                pub id: $key,
                pub tenant: i32,
                pub revision: i32,
            }
        }

        entity! {
            #[key_table(assign = false)]
            invoice_mark "invoice_mark" {
                #[sea_orm(primary_key, auto_increment = false)]
                pub invoice_id: $key,
                #[sea_orm(primary_key, auto_increment = false)]
                pub mark_id: $key,
                #[sea_orm(belongs_to, from = "invoice_id", to = "id")]
                pub invoice: BelongsTo<super::invoice::Entity>,
                #[sea_orm(belongs_to, from = "mark_id", to = "id")]
                pub mark: BelongsTo<super::mark::Entity>,
            }
        }

        /// Stores the rows 1 to 4 of each table, at version 1, each under the rows with its own number.
        /// The odd ones belong to tenant 1, and the even ones to tenant 2.
        async fn fill(t: &Test) -> Result<()> {
            tables!(t: client, invoice, item, note, mark, invoice_mark);
            let tree = |number: i64| {
                let (id, tenant) = (key(number), 2 - number as i32 % 2);
                let client = client::ActiveModel::builder().set_id(id).set_tenant(tenant).set_code(format!("c{}", (number + 1) / 2));
                let item = new_item(number).add_note(note::ActiveModel::builder().set_id(id).set_length(0));
                let invoice = invoice::ActiveModel::builder().set_id(id).set_tenant(tenant).set_total(0);
                invoice.set_client(client).add_item(item).add_mark(mark::ActiveModel::builder().set_id(id).set_tenant(tenant))
            };
            merged(t, (1..=4).map(tree)).await?.save(&t.db).await?;
            calls();
            Ok(())
        }

        fn new_item(number: i64) -> item::ActiveModelEx {
            item::ActiveModel::builder().set_id(key(number)).set_amount(0)
        }

        fn item(number: i64) -> item::ActiveModelEx {
            item::Entity::reference(key(number))
        }

        fn note(number: i64) -> note::ActiveModelEx {
            note::ActiveModelEx { revision: Unchanged(1), ..note::Entity::reference(key(number)) }
        }

        /// A mark of tenant 1.
        fn mark(number: i64) -> mark::ActiveModelEx {
            mark::Entity::reference(key(number)).set_tenant(1)
        }

        /// A client of tenant 1.
        fn client(number: i64, revision: i32) -> client::ActiveModelEx {
            client::ActiveModelEx { tenant: Unchanged(1), revision: Unchanged(revision), ..client::Entity::reference(key(number)) }
        }

        /// An invoice as a request of `tenant` names it, at the version that it was filled with.
        fn invoice(number: i64, tenant: i32) -> invoice::ActiveModelEx {
            loaded(number, tenant, 1).set_tenant(tenant)
        }

        /// An invoice as if it had been loaded at this version.
        fn loaded(number: i64, tenant: i32, revision: i32) -> invoice::ActiveModelEx {
            invoice::ActiveModelEx { tenant: Unchanged(Some(tenant)), revision: Unchanged(revision), ..invoice::Entity::reference(key(number)) }
        }

        async fn revisions(t: &Test, table: &str) -> Result<Vec<i32>> {
            let integer = if t.backend == DbBackend::MySql { "SIGNED" } else { "INT" };
            t.rows(&format!("SELECT CAST(revision AS {integer}) FROM {table} ORDER BY id")).await
        }

        /// Every row.
        async fn dump(db: &DatabaseConnection) -> Result<Vec<String>> {
            let mut rows = Vec::new();
            rows.extend(invoice::Entity::find().all(db).await?.iter().map(|row| format!("invoice {row:?}")));
            rows.extend(item::Entity::find().all(db).await?.iter().map(|row| format!("item {row:?}")));
            rows.extend(note::Entity::find().all(db).await?.iter().map(|row| format!("note {row:?}")));
            rows.extend(client::Entity::find().all(db).await?.iter().map(|row| format!("client {row:?}")));
            rows.extend(mark::Entity::find().all(db).await?.iter().map(|row| format!("mark {row:?}")));
            rows.extend(invoice_mark::Entity::find().all(db).await?.iter().map(|row| format!("link {row:?}")));
            rows.sort();
            Ok(rows)
        }
    };
}
