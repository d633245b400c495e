//! Figures that are right only if the links are, read back for one import.

use anyhow::Result;
use sea_orm::{ExprTrait, JoinType, QueryOrder, QuerySelect, entity::prelude::*};
use sea_orm_key_table::Graph;

use crate::entities::{album, artist, employee, invoice, invoice_line, track};

pub async fn print(graph: &Graph, db: &DatabaseConnection) -> Result<()> {
    let invoices =
        invoice::Entity::find().filter(invoice::Column::Id.is_in(graph.ids::<invoice::Entity>()));
    let total: Decimal =
        invoices.all(db).await?.iter().map(|invoice| invoice.total.round_dp(2)).sum();
    println!("Invoices total {total:.2}");

    let (mut names, mut next) = (Vec::new(), graph.ids::<employee::Entity>().get(2).copied());
    while let Some(id) = next.filter(|_| names.len() < 10) {
        let Some(employee) = employee::Entity::find_by_id(id).one(db).await? else { break };
        names.push(employee.last_name);
        next = employee.reports_to;
    }
    println!("The third employee's reporting line: {}", names.join(" → "));

    println!("Top artists by revenue:");
    for (name, revenue) in top_artists(graph.ids::<artist::Entity>(), db).await? {
        println!("  {} {:.2}", name.unwrap_or_default(), revenue.round_dp(2));
    }
    Ok(())
}

async fn top_artists(
    among: Vec<i64>,
    db: &DatabaseConnection,
) -> Result<Vec<(Option<String>, Decimal)>, DbErr> {
    let revenue = invoice_line::Column::UnitPrice
        .into_expr()
        .mul(invoice_line::Column::Quantity.into_expr())
        .sum();
    invoice_line::Entity::find()
        .join(JoinType::InnerJoin, invoice_line::Relation::Track.def())
        .join(JoinType::InnerJoin, track::Relation::Album.def())
        .join(JoinType::InnerJoin, album::Relation::Artist.def())
        .filter(artist::Column::Id.is_in(among))
        .select_only()
        .column(artist::Column::Name)
        .expr(revenue.clone())
        .group_by(artist::Column::Id)
        .group_by(artist::Column::Name)
        .order_by_desc(revenue)
        .limit(3)
        .into_tuple()
        .all(db)
        .await
}
