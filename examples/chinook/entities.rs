//! Chinook's tables. Each `Model` is also a record of the file, with the file's own ids.

use sea_orm::entity::prelude::*;
use sea_orm_key_table::key_table;
use serde::Deserialize;

pub mod genre {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel, Deserialize)]
    #[sea_orm(table_name = "genre")]
    #[serde(rename_all = "PascalCase")]
    pub struct Model {
        #[sea_orm(primary_key)]
        #[serde(rename = "GenreId")]
        pub id: i64,
        pub name: Option<String>,
    }
}

pub mod media_type {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel, Deserialize)]
    #[sea_orm(table_name = "media_type")]
    #[serde(rename_all = "PascalCase")]
    pub struct Model {
        #[sea_orm(primary_key)]
        #[serde(rename = "MediaTypeId")]
        pub id: i64,
        pub name: Option<String>,
    }
}

pub mod artist {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel, Deserialize)]
    #[sea_orm(table_name = "artist")]
    #[serde(rename_all = "PascalCase")]
    pub struct Model {
        #[sea_orm(primary_key)]
        #[serde(rename = "ArtistId")]
        pub id: i64,
        pub name: Option<String>,
        #[sea_orm(has_many)]
        pub albums: HasMany<super::album::Entity>,
    }
}

pub mod album {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel, Deserialize)]
    #[sea_orm(table_name = "album")]
    #[serde(rename_all = "PascalCase")]
    pub struct Model {
        #[sea_orm(primary_key)]
        #[serde(rename = "AlbumId")]
        pub id: i64,
        pub title: String,
        pub artist_id: i64,
        #[sea_orm(belongs_to, from = "artist_id", to = "id")]
        pub artist: BelongsTo<super::artist::Entity>,
        #[sea_orm(has_many)]
        pub tracks: HasMany<super::track::Entity>,
    }
}

pub mod track {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel, Deserialize)]
    #[sea_orm(table_name = "track")]
    #[serde(rename_all = "PascalCase")]
    pub struct Model {
        #[sea_orm(primary_key)]
        #[serde(rename = "TrackId")]
        pub id: i64,
        pub name: String,
        pub album_id: Option<i64>,
        pub media_type_id: i64,
        pub genre_id: Option<i64>,
        pub composer: Option<String>,
        pub milliseconds: i32,
        pub bytes: Option<i32>,
        #[sea_orm(column_type = "Decimal(Some((10, 2)))")]
        pub unit_price: Decimal,
        #[sea_orm(belongs_to, from = "album_id", to = "id")]
        pub album: BelongsTo<Option<super::album::Entity>>,
        #[sea_orm(belongs_to, from = "media_type_id", to = "id")]
        pub media_type: BelongsTo<super::media_type::Entity>,
        #[sea_orm(belongs_to, from = "genre_id", to = "id")]
        pub genre: BelongsTo<Option<super::genre::Entity>>,
        #[sea_orm(has_many, via = "playlist_track")]
        pub playlists: HasMany<super::playlist::Entity>,
    }
}

pub mod employee {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel, Deserialize)]
    #[sea_orm(table_name = "employee")]
    #[serde(rename_all = "PascalCase")]
    pub struct Model {
        #[sea_orm(primary_key)]
        #[serde(rename = "EmployeeId")]
        pub id: i64,
        pub last_name: String,
        pub first_name: String,
        pub title: Option<String>,
        pub reports_to: Option<i64>,
        pub birth_date: Option<DateTime>,
        pub hire_date: Option<DateTime>,
        pub address: Option<String>,
        pub city: Option<String>,
        pub state: Option<String>,
        pub country: Option<String>,
        pub postal_code: Option<String>,
        pub phone: Option<String>,
        pub fax: Option<String>,
        pub email: Option<String>,
        #[sea_orm(self_ref, relation_enum = "Manager", from = "reports_to", to = "id")]
        pub manager: BelongsTo<Option<Entity>>,
    }
}

pub mod customer {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel, Deserialize)]
    #[sea_orm(table_name = "customer")]
    #[serde(rename_all = "PascalCase")]
    pub struct Model {
        #[sea_orm(primary_key)]
        #[serde(rename = "CustomerId")]
        pub id: i64,
        pub first_name: String,
        pub last_name: String,
        pub company: Option<String>,
        pub address: Option<String>,
        pub city: Option<String>,
        pub state: Option<String>,
        pub country: Option<String>,
        pub postal_code: Option<String>,
        pub phone: Option<String>,
        pub fax: Option<String>,
        pub email: String,
        pub support_rep_id: Option<i64>,
        #[sea_orm(belongs_to, from = "support_rep_id", to = "id")]
        pub employee: BelongsTo<Option<super::employee::Entity>>,
    }
}

pub mod invoice {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel, Deserialize)]
    #[sea_orm(table_name = "invoice")]
    #[serde(rename_all = "PascalCase")]
    pub struct Model {
        #[sea_orm(primary_key)]
        #[serde(rename = "InvoiceId")]
        pub id: i64,
        pub customer_id: i64,
        pub invoice_date: DateTime,
        pub billing_address: Option<String>,
        pub billing_city: Option<String>,
        pub billing_state: Option<String>,
        pub billing_country: Option<String>,
        pub billing_postal_code: Option<String>,
        #[sea_orm(column_type = "Decimal(Some((10, 2)))")]
        pub total: Decimal,
        #[sea_orm(belongs_to, from = "customer_id", to = "id")]
        pub customer: BelongsTo<super::customer::Entity>,
    }
}

pub mod invoice_line {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel, Deserialize)]
    #[sea_orm(table_name = "invoice_line")]
    #[serde(rename_all = "PascalCase")]
    pub struct Model {
        #[sea_orm(primary_key)]
        #[serde(rename = "InvoiceLineId")]
        pub id: i64,
        pub invoice_id: i64,
        pub track_id: i64,
        #[sea_orm(column_type = "Decimal(Some((10, 2)))")]
        pub unit_price: Decimal,
        pub quantity: i32,
        #[sea_orm(belongs_to, from = "invoice_id", to = "id")]
        pub invoice: BelongsTo<super::invoice::Entity>,
        #[sea_orm(belongs_to, from = "track_id", to = "id")]
        pub track: BelongsTo<super::track::Entity>,
    }
}

pub mod playlist {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel, Deserialize)]
    #[sea_orm(table_name = "playlist")]
    #[serde(rename_all = "PascalCase")]
    pub struct Model {
        #[sea_orm(primary_key)]
        #[serde(rename = "PlaylistId")]
        pub id: i64,
        pub name: Option<String>,
    }
}

pub mod playlist_track {
    use super::*;

    #[key_table(assign = false)]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel, Deserialize)]
    #[sea_orm(table_name = "playlist_track")]
    #[serde(rename_all = "PascalCase")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub playlist_id: i64,
        #[sea_orm(primary_key, auto_increment = false)]
        pub track_id: i64,
        #[sea_orm(belongs_to, from = "playlist_id", to = "id")]
        pub playlist: BelongsTo<super::playlist::Entity>,
        #[sea_orm(belongs_to, from = "track_id", to = "id")]
        pub track: BelongsTo<super::track::Entity>,
    }
}
