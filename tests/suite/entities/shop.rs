//! Orders, with every kind of relation that has no cycle.

entity! {
    #[key_table]
    customer "customer" {
        #[sea_orm(primary_key)]
        pub id: i64,
        #[sea_orm(unique)]
        pub code: String,
        #[sea_orm(has_many)]
        pub coupons: HasMany<super::coupon::Entity>,
        #[sea_orm(has_many, relation_enum = "Bought", via_rel = "Buyer")]
        pub bought: HasMany<super::order::Entity>,
        #[sea_orm(has_many, relation_enum = "Paid", via_rel = "Payer")]
        pub paid: HasMany<super::order::Entity>,
    }
}

entity! {
    #[key_table]
    coupon "coupon" {
        #[sea_orm(primary_key)]
        pub id: i32,
        pub customer_code: String,
        #[sea_orm(belongs_to, from = "customer_code", to = "code")]
        pub customer: BelongsTo<super::customer::Entity>,
    }
}

entity! {
    #[key_table]
    order "order" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub buyer_id: Option<i64>,
        pub payer_id: Option<i64>,
        #[sea_orm(default_value = "none")]
        pub note: String,
        #[sea_orm(belongs_to, relation_enum = "Buyer", from = "buyer_id", to = "id")]
        pub buyer: BelongsTo<Option<super::customer::Entity>>,
        #[sea_orm(belongs_to, relation_enum = "Payer", from = "payer_id", to = "id")]
        pub payer: BelongsTo<Option<super::customer::Entity>>,
        #[sea_orm(has_many)]
        pub lines: HasMany<super::line::Entity>,
        #[sea_orm(has_one)]
        pub receipt: HasOne<super::receipt::Entity>,
        #[sea_orm(has_many)]
        pub attachments: HasMany<super::attachment::Entity>,
        #[sea_orm(has_many, via = "order_tag")]
        pub tags: HasMany<super::tag::Entity>,
    }

    pub fn with_lines(count: usize) -> ActiveModelEx {
        (0..count).fold(ActiveModel::builder().set_note("new"), |order, n| {
            order.add_line(super::line::ActiveModel::builder().set_quantity(n as i32))
        })
    }
}

entity! {
    #[key_table]
    line "line" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub order_id: i64,
        #[sea_orm(default_value = 7)]
        pub quantity: i32,
        #[sea_orm(default_value = "plain")]
        pub wrapping: Option<String>,
        #[sea_orm(belongs_to, from = "order_id", to = "id")]
        pub order: BelongsTo<super::order::Entity>,
    }
}

entity! {
    /// Its key is its order's.
    #[key_table]
    receipt "receipt" {
        #[sea_orm(primary_key)]
        pub order_id: i64,
        pub total: i32,
        #[sea_orm(belongs_to, from = "order_id", to = "id")]
        pub order: BelongsTo<super::order::Entity>,
    }
}

entity! {
    attachment "attachment" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Uuid,
        pub order_id: i64,
        #[sea_orm(belongs_to, from = "order_id", to = "id")]
        pub order: BelongsTo<super::order::Entity>,
    }

    impl ActiveModelBehavior for ActiveModel {}
}

entity! {
    #[key_table]
    tag "tag" {
        #[sea_orm(primary_key)]
        pub id: i32,
        pub label: String,
    }
}

entity! {
    order_tag "order_tag" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub order_id: i64,
        #[sea_orm(primary_key, auto_increment = false)]
        pub tag_id: i32,
        #[sea_orm(belongs_to, from = "order_id", to = "id")]
        pub order: BelongsTo<super::order::Entity>,
        #[sea_orm(belongs_to, from = "tag_id", to = "id")]
        pub tag: BelongsTo<super::tag::Entity>,
    }

    impl ActiveModelBehavior for ActiveModel {}
}

pub async fn create(t: &crate::harness::Test) -> anyhow::Result<()> {
    tables!(t: customer, coupon, order, line, receipt, attachment, tag, order_tag);
    Ok(())
}
