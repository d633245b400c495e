//! A deep copy of an artist, and figures that show what it shares with the original.

use std::collections::HashSet;

use anyhow::{Context, Result};
use sea_orm::{EntityLoaderTrait, entity::prelude::*};
use sea_orm_key_table::prelude::*;

use crate::entities::{album, artist, playlist, track};

/// Copies the newest artist of this name, with the albums and their tracks.
pub async fn artist(name: &str, db: &DatabaseConnection) -> Result<()> {
    let named = artist::Entity::find().filter(artist::Column::Name.eq(name)).order_by_id_desc();
    let id = named.one(db).await?.with_context(|| format!("there is no artist {name:?}"))?.id;
    let original = load(id, db).await?;

    let mut graph = Graph::new();
    let renamed = artist::ActiveModelEx::from(original.clone()).set_name(format!("{name} (copy)"));
    let copy = graph.add_copy(renamed, db).await?;
    let saved = graph.save(db).await?;
    println!("Copied {} rows in {} statements.", saved.inserted(), saved.statements());

    let is_untouched = ids(&load(id, db).await?) == ids(&original);
    println!("The original is {}.", if is_untouched { "as it was" } else { "CHANGED" });
    let tables = ["albums", "tracks", "genres", "playlists"].into_iter().zip(ids(&original));
    for ((table, original), copy) in tables.zip(ids(&load(copy, db).await?)) {
        println!("The copy has {} {table}, {} shared.", copy.len(), (&copy & &original).len());
    }
    Ok(())
}

async fn load(id: i64, db: &DatabaseConnection) -> Result<artist::ModelEx> {
    let artist = artist::Entity::load().filter_by_id(id).with(album::Entity).one(db).await?;
    let mut artist = artist.context("the artist is gone")?;
    let mut albums = Vec::from_iter(std::mem::take(&mut artist.albums));
    for album in &mut albums {
        let tracks = track::Entity::load().filter(track::Column::AlbumId.eq(album.id));
        album.tracks = tracks.with(playlist::Entity).all(db).await?.into();
    }
    Ok(artist::ModelEx { albums: albums.into(), ..artist })
}

/// The ids of the artist's albums and tracks, and of their genres and playlists.
fn ids(artist: &artist::ModelEx) -> [HashSet<i64>; 4] {
    let tracks = || artist.albums.iter().flat_map(|album| album.tracks.iter());
    [
        artist.albums.iter().map(|album| album.id).collect(),
        tracks().map(|track| track.id).collect(),
        tracks().filter_map(|track| track.genre_id).collect(),
        tracks().flat_map(|track| track.playlists.iter()).map(|playlist| playlist.id).collect(),
    ]
}
