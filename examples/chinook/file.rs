//! The JSON file: reading it, and going through its tables.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use sea_orm::{ActiveModelBehavior, EntityTrait, IntoActiveModel, ModelTrait};
use serde::Deserialize;

use crate::entities::*;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct File {
    pub genre: Vec<genre::Model>,
    pub media_type: Vec<media_type::Model>,
    pub artist: Vec<artist::Model>,
    pub album: Vec<album::Model>,
    pub track: Vec<track::Model>,
    pub employee: Vec<employee::Model>,
    pub customer: Vec<customer::Model>,
    pub invoice: Vec<invoice::Model>,
    pub invoice_line: Vec<invoice_line::Model>,
    pub playlist: Vec<playlist::Model>,
    pub playlist_track: Vec<playlist_track::Model>,
}

/// A record of the file.
pub trait Record:
    ModelTrait<Entity: EntityTrait<ActiveModel = Self::Active>> + IntoActiveModel<Self::Active>
{
    type Active: ActiveModelBehavior<Entity = Self::Entity> + Send + Sync + 'static;
}

impl<M, A> Record for M
where
    M: ModelTrait<Entity: EntityTrait<ActiveModel = A>> + IntoActiveModel<A>,
    A: ActiveModelBehavior<Entity = M::Entity> + Send + Sync + 'static,
{
    type Active = A;
}

/// Something to do with each table.
pub trait Step {
    async fn table<R: Record>(&mut self, records: &[R]) -> Result<()>;
}

impl File {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        serde_json::from_slice(&bytes)
            .with_context(|| format!("{} is not Chinook's JSON", path.display()))
    }

    /// Runs `step` on each table, after those that it points at.
    pub async fn each_table(&self, step: &mut impl Step) -> Result<()> {
        step.table(&self.genre).await?;
        step.table(&self.media_type).await?;
        step.table(&self.artist).await?;
        step.table(&self.album).await?;
        step.table(&self.track).await?;
        step.table(&self.employee).await?;
        step.table(&self.customer).await?;
        step.table(&self.invoice).await?;
        step.table(&self.invoice_line).await?;
        step.table(&self.playlist).await?;
        step.table(&self.playlist_track).await
    }
}
