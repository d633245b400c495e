//! An invoicing service with two tenants.

macro_rules! entities {
    ($form:ident, $key:ident) => {
        use std::{cell::Cell, pin::Pin};

        use crate::{harness::*, safe::dump::Dump};

        thread_local! {
            /// How often the invoice's hook has run. A test's future stays on its thread.
            static HOOKS: Cell<usize> = const { Cell::new(0) };
        }

        $form! {
            country "country" () (customers) {
                #[sea_orm(primary_key, auto_increment = false)]
                pub id: $key,
                #[sea_orm(has_many)]
                pub customers: HasMany<super::customer::Entity>,
            }
        }

        $form! {
            customer "customer" (tenant(tenant_id)) (country, invoices) {
                #[sea_orm(primary_key, auto_increment = false)]
                pub id: $key,
                pub tenant_id: $key,
                pub code: String,
                pub country_id: Option<$key>,
                #[sea_orm(belongs_to, from = "country_id", to = "id")]
                pub country: BelongsTo<Option<super::country::Entity>>,
                #[sea_orm(has_many)]
                pub invoices: HasMany<super::invoice::Entity>,
            }
        }

        $form! {
            invoice "invoice" (tenant(tenant_id), version(revision)) (customer, cover, lines, memos, tags(via = super::invoice_tag::Entity)) {
                #[sea_orm(primary_key, auto_increment = false)]
                pub id: $key,
                pub tenant_id: $key,
                pub revision: i32,
                pub total: i32,
                pub customer_id: Option<$key>,
                /// A customer, by a relation that only `declare` knows.
                pub payer_id: Option<$key>,
                #[sea_orm(belongs_to, from = "customer_id", to = "id")]
                pub customer: BelongsTo<Option<super::customer::Entity>>,
                #[sea_orm(has_one)]
                pub cover: HasOne<super::cover::Entity>,
                #[sea_orm(has_many)]
                pub lines: HasMany<super::line::Entity>,
                #[sea_orm(has_many)]
                pub memos: HasMany<super::memo::Entity>,
                #[sea_orm(has_many, via = "invoice_tag")]
                pub tags: HasMany<super::tag::Entity>,
            }

            /// A negative total names a customer to link to, and -9 changes the tenant.
            async fn before_save<C: ConnectionTrait>(mut self, _: &C, _: bool) -> Result<Self, DbErr> {
                super::HOOKS.set(super::HOOKS.get() + 1);
                match self.total.try_as_ref() {
                    Some(-9) => self.tenant_id = sea_orm::Set(super::key(2)),
                    Some(&total @ ..0) => self.customer_id = sea_orm::Set(Some(super::key((-total).into()))),
                    _ => {}
                }
                Ok(self)
            }
        }

        $form! {
            line "line" (fixed(invoice_id)) (invoice, tag, notes, payments) {
                #[sea_orm(primary_key, auto_increment = false)]
                pub id: $key,
                pub invoice_id: $key,
                pub amount: i32,
                pub tag_id: Option<$key>,
                #[sea_orm(belongs_to, from = "invoice_id", to = "id")]
                pub invoice: BelongsTo<super::invoice::Entity>,
                #[sea_orm(belongs_to, from = "tag_id", to = "id")]
                pub tag: BelongsTo<Option<super::tag::Entity>>,
                #[sea_orm(has_many)]
                pub notes: HasMany<super::note::Entity>,
                #[sea_orm(has_many)]
                pub payments: HasMany<super::payment::Entity>,
            }
        }

        $form! {
            note "note" (fixed(line_id)) (line) {
                #[sea_orm(primary_key, auto_increment = false)]
                pub id: $key,
                pub line_id: $key,
                pub length: i32,
                #[sea_orm(belongs_to, from = "line_id", to = "id")]
                pub line: BelongsTo<super::line::Entity>,
            }
        }

        $form! {
            payment "payment" () (line) {
                #[sea_orm(primary_key, auto_increment = false)]
                pub id: $key,
                pub line_id: Option<$key>,
                #[sea_orm(belongs_to, from = "line_id", to = "id", on_delete = "Restrict")]
                pub line: BelongsTo<Option<super::line::Entity>>,
            }
        }

        $form! {
            memo "memo" () (invoice) {
                #[sea_orm(primary_key, auto_increment = false)]
                pub id: $key,
                pub invoice_id: Option<$key>,
                pub text: String,
                #[sea_orm(belongs_to, from = "invoice_id", to = "id", on_delete = "Cascade", skip_fk)]
                pub invoice: BelongsTo<Option<super::invoice::Entity>>,
            }
        }

        // MySQL would refuse this foreign key.
        $form! {
            cover "cover" () (invoice) {
                #[sea_orm(primary_key, auto_increment = false)]
                pub id: $key,
                #[sea_orm(unique)]
                pub invoice_id: $key,
                #[sea_orm(belongs_to, from = "invoice_id", to = "id", on_delete = "SetNull", skip_fk)]
                pub invoice: BelongsTo<super::invoice::Entity>,
            }
        }

        $form! {
            tag "tag" (tenant(tenant_id)) (invoices(via = super::invoice_tag::Entity)) {
                #[sea_orm(primary_key, auto_increment = false)]
                pub id: $key,
                pub tenant_id: Option<$key>,
                pub name: String,
                #[sea_orm(has_many, via = "invoice_tag")]
                pub invoices: HasMany<super::invoice::Entity>,
            }
        }

        entity! {
            #[key_table(assign = false)]
            invoice_tag "invoice_tag" {
                #[sea_orm(primary_key, auto_increment = false)]
                pub invoice_id: $key,
                #[sea_orm(primary_key, auto_increment = false)]
                pub tag_id: $key,
                #[sea_orm(belongs_to, from = "invoice_id", to = "id", on_delete = "Restrict")]
                pub invoice: BelongsTo<super::invoice::Entity>,
                #[sea_orm(belongs_to, from = "tag_id", to = "id", on_delete = "Restrict")]
                pub tag: BelongsTo<super::tag::Entity>,
            }
        }

        /// Stores the rows 1 to 4 of most tables, each under the rows with its own number. The odd ones
        /// belong to tenant 1, and the even ones to tenant 2. Tag 5 is shared, and 1 is the only country.
        pub async fn fill(t: &Test) -> Result<()> {
            tables!(t: country, customer, invoice, line, note, payment, memo, cover, tag, invoice_tag);
            t.sql("INSERT INTO country VALUES ('1'); INSERT INTO tag VALUES ('5', NULL, 'shared')").await?;
            for (n, tenant, pair) in [(1, 1, 'a'), (2, 2, 'a'), (3, 1, 'b'), (4, 2, 'b')] {
                t.sql(&format!(
                    "INSERT INTO customer VALUES ('{n}', '{tenant}', '{pair}', '1');
                     INSERT INTO tag VALUES ('{n}', '{tenant}', '{pair}');
                     INSERT INTO invoice VALUES ('{n}', '{tenant}', 1, 0, '{n}', NULL);
                     INSERT INTO line VALUES ('{n}', '{n}', 0, NULL);
                     INSERT INTO note VALUES ('{n}', '{n}', 0);
                     INSERT INTO memo VALUES ('{n}', '{n}', 'm{n}');
                     INSERT INTO invoice_tag VALUES ('{n}', '{n}')"
                ))
                .await?;
            }
            Ok(())
        }

        async fn dump(db: &impl ConnectionTrait) -> Dump {
            let mut dump = Dump::default();
            dump.read(country::Entity, db).await;
            dump.read(cover::Entity, db).await;
            dump.read(customer::Entity, db).await;
            dump.read(invoice::Entity, db).await;
            dump.read(invoice_tag::Entity, db).await;
            dump.read(line::Entity, db).await;
            dump.read(memo::Entity, db).await;
            dump.read(note::Entity, db).await;
            dump.read(payment::Entity, db).await;
            dump.read(tag::Entity, db).await;
            dump
        }

        type Work<'a> = Pin<Box<dyn Future<Output = Result<(), Error>> + 'a>>;

        /// What the work has changed. If it fails, it must have changed nothing.
        pub async fn changes(t: &Test, work: Work<'_>) -> Result<String, Error> {
            let before = Box::pin(dump(&t.db)).await;
            let result = work.await;
            let changes = Box::pin(dump(&t.db)).await.since(&before);
            assert!(result.is_ok() || changes.is_empty(), "{result:?} after {changes}");
            result.map(|()| changes)
        }

        pub async fn save(t: &Test, model: impl SaveGraph) -> Result<String, Error> {
            changes(t, Box::pin(async { model.save_graph(&t.db).await.map(drop) })).await
        }

        /// An invoice as a request of tenant 1 names it, at the first version.
        pub fn invoice(number: i64) -> invoice::ActiveModelEx {
            bare_invoice(number).set_tenant_id(key(1)).set_revision(1)
        }

        pub fn bare_invoice(number: i64) -> invoice::ActiveModelEx {
            invoice::Entity::reference(key(number))
        }

        /// It has no tenant yet.
        pub fn new_invoice(number: i64) -> invoice::ActiveModelEx {
            invoice::ActiveModel::builder().set_id(key(number)).set_total(0)
        }

        pub fn new_line(number: i64) -> line::ActiveModelEx {
            line::ActiveModel::builder().set_id(key(number)).set_amount(0)
        }

        pub fn new_customer(number: i64, code: &str) -> customer::ActiveModelEx {
            customer::ActiveModel::builder().set_id(key(number)).set_code(code)
        }

        pub fn new_tag(number: i64, name: &str) -> tag::ActiveModelEx {
            tag::ActiveModel::builder().set_id(key(number)).set_name(name)
        }

        pub fn customer(number: i64) -> customer::ActiveModelEx {
            customer::Entity::reference(key(number))
        }

        pub fn line(number: i64) -> line::ActiveModelEx {
            line::Entity::reference(key(number))
        }

        fn note(number: i64) -> note::ActiveModelEx {
            note::Entity::reference(key(number))
        }

        fn memo(number: i64) -> memo::ActiveModelEx {
            memo::Entity::reference(key(number))
        }

        pub fn tag(number: i64) -> tag::ActiveModelEx {
            tag::Entity::reference(key(number))
        }

        fn link(invoice: i64, tag: i64) -> invoice_tag::ActiveModel {
            invoice_tag::ActiveModel { invoice_id: Set(key(invoice)), tag_id: Set(key(tag)) }
        }
    };
}
