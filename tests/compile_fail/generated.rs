use sea_orm::entity::prelude::*;
use sea_orm_key_table::prelude::*;

mod order {
    use super::*;

    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "order")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
    }
}

mod token {
    use super::*;

    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "token")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Uuid,
    }
}

impl KeyedEntity for order::Entity {}
#[key_table]
impl ActiveModelBehavior for order::ActiveModel {}

impl KeyedEntity for token::Entity {}
#[key_table]
impl ActiveModelBehavior for token::ActiveModel {}

fn add_a_nested_model(graph: &mut Graph, db: &DatabaseConnection) {
    let _ = graph.add(order::ActiveModel::builder(), db);
}

fn merge_a_nested_model(graph: &mut Graph, db: &DatabaseConnection) {
    let _ = graph.merge(order::ActiveModel::builder(), db);
}

fn push_a_nested_model(graph: &mut Graph) {
    graph.push(order::ActiveModel::builder());
}

fn main() {}
