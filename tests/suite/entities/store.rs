//! Carts with no hooks of their own, for counting statements and for imports.

entity! {
    #[key_table]
    cart "cart" {
        #[sea_orm(primary_key)]
        pub id: i64,
        #[sea_orm(unique, column_type = "String(StringLen::N(12))")]
        pub code: String,
        #[sea_orm(default_value = "none")]
        pub note: String,
        #[sea_orm(has_many)]
        pub entries: HasMany<super::entry::Entity>,
        #[sea_orm(has_many, via = "cart_label")]
        pub labels: HasMany<super::label::Entity>,
    }

    pub fn new(code: &str, entries: i32) -> ActiveModelEx {
        let mut cart = ActiveModel::builder().set_code(code);
        (0..entries).for_each(|place| _ = cart.entries.push(super::entry::new(place)));
        cart
    }

    pub async fn load_all(db: &DatabaseConnection) -> Result<Vec<ActiveModelEx>, DbErr> {
        use sea_orm::EntityLoaderTrait;

        let carts = Entity::load().order_by_id_asc().with(super::entry::Entity).with(super::label::Entity);
        let mut carts = carts.all(db).await?.into_iter().map(ActiveModelEx::from).collect::<Vec<_>>();
        for cart in &mut carts {
            cart.entries.as_mut_vec().sort_by_key(|entry| *entry.place.as_ref());
        }
        Ok(carts)
    }
}

entity! {
    #[key_table]
    entry "entry" {
        #[sea_orm(primary_key)]
        pub id: i64,
        #[sea_orm(unique_key = "place")]
        pub cart_id: i64,
        #[sea_orm(unique_key = "place")]
        pub place: i32,
        #[sea_orm(default_value = 1)]
        pub quantity: i32,
        #[sea_orm(belongs_to, from = "cart_id", to = "id")]
        pub cart: BelongsTo<super::cart::Entity>,
    }

    pub fn new(place: i32) -> ActiveModelEx {
        ActiveModel::builder().set_place(place)
    }
}

entity! {
    #[key_table]
    label "label" {
        #[sea_orm(primary_key)]
        pub id: i32,
        #[sea_orm(unique)]
        pub name: String,
        pub colour: Option<String>,
    }

    pub fn new(name: &str) -> ActiveModelEx {
        ActiveModel::builder().set_name(name)
    }
}

entity! {
    #[key_table(assign = false)]
    cart_label "cart_label" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub cart_id: i64,
        #[sea_orm(primary_key, auto_increment = false)]
        pub label_id: i32,
        #[sea_orm(belongs_to, from = "cart_id", to = "id")]
        pub cart: BelongsTo<super::cart::Entity>,
        #[sea_orm(belongs_to, from = "label_id", to = "id")]
        pub label: BelongsTo<super::label::Entity>,
    }
}

pub async fn create(t: &crate::harness::Test) -> anyhow::Result<()> {
    tables!(t: cart, entry, label, cart_label);
    t.sql("CREATE UNIQUE INDEX place ON entry (cart_id, place)").await
}

/// Each cart as `code note [place×quantity …] [label …]`.
pub async fn dump(t: &crate::harness::Test) -> anyhow::Result<Vec<String>> {
    let describe = |cart: cart::ActiveModelEx| {
        let entries = cart
            .entries
            .as_slice()
            .iter()
            .map(|it| format!("{}×{}", it.place.as_ref(), it.quantity.as_ref()));
        let mut labels =
            Vec::from_iter(cart.labels.as_slice().iter().map(|it| it.name.as_ref().clone()));
        labels.sort();
        format!(
            "{} {} [{}] [{}]",
            cart.code.as_ref(),
            cart.note.as_ref(),
            Vec::from_iter(entries).join(" "),
            labels.join(" ")
        )
    };
    Ok(cart::load_all(&t.db).await?.into_iter().map(describe).collect())
}
