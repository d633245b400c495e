//! Tables that point at themselves, or at each other.

entity! {
    #[key_table]
    node "node" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub parent_id: Option<i64>,
        #[sea_orm(default_value = "it's ? $1")]
        pub label: String,
        #[sea_orm(self_ref, relation_enum = "Parent", relation_reverse = "Children", from = "parent_id", to = "id")]
        pub parent: BelongsTo<Option<Entity>>,
        #[sea_orm(self_ref, relation_enum = "Children", relation_reverse = "Parent")]
        pub children: HasMany<Entity>,
        #[sea_orm(self_ref, via = "follow", from = "Follower", to = "Followed")]
        pub followed: HasMany<Entity>,
        #[sea_orm(self_ref, via = "follow", reverse)]
        pub followers: HasMany<Entity>,
    }

    pub fn new(id: i64, parent_id: Option<i64>) -> ActiveModel {
        ActiveModel { id: sea_orm::Set(id), parent_id: sea_orm::Set(parent_id), ..Default::default() }
    }
}

entity! {
    /// A junction with an id of its own.
    #[key_table]
    follow "follow" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub follower_id: i64,
        pub followed_id: i64,
        #[sea_orm(belongs_to, relation_enum = "Follower", from = "follower_id", to = "id")]
        pub follower: BelongsTo<super::node::Entity>,
        #[sea_orm(belongs_to, relation_enum = "Followed", from = "followed_id", to = "id")]
        pub followed: BelongsTo<super::node::Entity>,
    }
}

entity! {
    #[key_table]
    team "team" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub captain_id: Option<i64>,
        #[sea_orm(belongs_to, from = "captain_id", to = "id")]
        pub captain: BelongsTo<Option<super::player::Entity>>,
    }
}

entity! {
    #[key_table]
    player "player" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub team_id: i64,
        #[sea_orm(default_value = 99)]
        pub number: i32,
        #[sea_orm(belongs_to, from = "team_id", to = "id")]
        pub team: BelongsTo<super::team::Entity>,
    }
}

entity! {
    #[key_table]
    hen "hen" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub egg_id: i64,
        #[sea_orm(default_value = "brown")]
        pub colour: String,
        #[sea_orm(belongs_to, from = "egg_id", to = "id")]
        pub egg: BelongsTo<super::egg::Entity>,
    }
}

entity! {
    #[key_table]
    egg "egg" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub hen_id: i64,
        #[sea_orm(belongs_to, from = "hen_id", to = "id")]
        pub hen: BelongsTo<super::hen::Entity>,
    }
}

entity! {
    /// Its link has two columns, one of which is part of its key.
    stop "stop" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub route: String,
        #[sea_orm(primary_key, auto_increment = false)]
        pub number: i32,
        pub next_number: Option<i32>,
        #[sea_orm(self_ref, relation_enum = "Next", from = "(route, next_number)", to = "(route, number)")]
        pub next: BelongsTo<Option<Entity>>,
    }

    impl ActiveModelBehavior for ActiveModel {}
}
