use sea_orm::entity::prelude::*;
use sea_orm_key_table::prelude::*;

mod unknown {
    use super::*;

    #[key_table(blocksize = 10)]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "unknown")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
    }
}

mod zero_block {
    use super::*;

    #[key_table(block_size = 0)]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "zero_block")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
    }
}

mod zero_start {
    use super::*;

    #[key_table(start = 0)]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "zero_start")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
    }
}

mod inverted {
    use super::*;

    #[key_table(start = 10, max = 9)]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "inverted")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
    }
}

mod unnamed {
    use super::*;

    #[key_table(name = "")]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "unnamed")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
    }
}

mod twice {
    use super::*;

    #[key_table(seed = true, seed = false)]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "twice")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
    }
}

mod misplaced {
    use super::*;

    #[key_table(nested(lines))]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "misplaced")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
    }
}

mod no_counter {
    use super::*;

    #[key_table(assign = false, start = 10)]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "no_counter")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
    }
}

mod sequence_and_start {
    use super::*;

    #[key_table(sequence, start = 5)]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "sequence_and_start")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
    }
}

fn main() {}
