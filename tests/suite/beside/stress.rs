//! Random edits, moves, replacements and cascades, all at once.

use fastrand::Rng;
use tokio::task::JoinSet;

use crate::{
    entities::blog::{self, post, remark, vote},
    harness::*,
};

run_on!(servers: no_row_is_lost_that_its_last_edit_kept);

const POSTS: i64 = 4;

/// What a committed save asked for.
enum Request {
    /// To remove the remarks of this post, but for some.
    Empty {
        post: i64,
        kept: Vec<i64>,
    },
    Other,
}

/// A trigger writes down each deleted remark with the post that it had last, and the save that deleted
/// it. That save must have been asked to remove it from just that post.
async fn no_row_is_lost_that_its_last_edit_kept(t: &Test) -> Result<()> {
    blog::fill(t, "").await?;
    t.sql("INSERT INTO post (id) VALUES (4); CREATE TABLE gone (remark BIGINT, post BIGINT, save BIGINT)").await?;
    t.sql(match t.backend {
        DbBackend::Postgres => {
            "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                 INSERT INTO gone VALUES (old.id, old.post_id, current_setting('test.save')::bigint);
                 RETURN old; END $$;
             CREATE TRIGGER note AFTER DELETE ON remark FOR EACH ROW EXECUTE FUNCTION note()"
        }
        _ => "CREATE TRIGGER note AFTER DELETE ON remark FOR EACH ROW INSERT INTO gone VALUES (old.id, old.post_id, @save)",
    })
    .await?;

    let db = t.pool(6).await?;
    let writers: JoinSet<_> = (0..6).map(|seed| t.keys.scope(write(seed, db.clone()))).collect();
    let mut committed = std::collections::HashMap::new();
    for saves in writers.join_all().await {
        committed.extend(saves?);
    }
    let gone = t.rows::<(i64, i64, i64)>("SELECT remark, post, save FROM gone").await?;
    assert!(gone.len() > 20, "only {} remarks were deleted", gone.len());
    for (remark, last_post, save) in gone {
        assert!(
            matches!(&committed[&save], Request::Empty { post, kept } if *post == last_post && !kept.contains(&remark)),
            "the save {save} deleted the remark {remark} of the post {last_post}"
        );
    }
    Ok(())
}

async fn write(seed: u64, db: DatabaseConnection) -> Result<Vec<(i64, Request)>> {
    let (mut random, mut committed) = (Rng::with_seed(seed), Vec::new());
    for save in (0..70).map(|round| seed as i64 * 1000 + round) {
        let (graph, request) = random_graph(&mut random, &db).await?;
        let transaction = db.begin().await?;
        let sql = match db.get_database_backend() {
            DbBackend::Postgres => format!("SET LOCAL test.save = {save}"),
            _ => format!("SET @save = {save}"),
        };
        transaction.execute_unprepared(&sql).await?;
        match graph.save(&transaction).await {
            Ok(_) => {
                transaction.commit().await?;
                committed.push((save, request));
            }
            Err(Error::MissingRow { .. }) => transaction.rollback().await?,
            Err(error) if error.kind() == ErrorKind::Unavailable => transaction.rollback().await?,
            Err(error) => return Err(error.into()),
        }
    }
    Ok(committed)
}

async fn random_graph(random: &mut Rng, db: &DatabaseConnection) -> Result<(Graph, Request)> {
    let (id, mut graph) = (random.i64(1..=POSTS), Graph::new());
    let all = remark::Entity::find().all(db).await?;
    let any = random.choice(&all).map(|it| remark::Entity::reference(it.id));
    let new = || remark::ActiveModel::builder().add_vote(vote::ActiveModel::builder());
    let mut post = post::Entity::reference(id);
    let request = match (random.u8(..8), any) {
        (0 | 1, Some(moved)) => {
            post.remarks.push(moved);
            Request::Other
        }
        (2, Some(voted)) => {
            post.remarks.push(voted.add_vote(vote::ActiveModel::builder()));
            Request::Other
        }
        (3 | 4, _) => {
            let kept =
                Vec::from_iter(all.into_iter().filter(|it| it.post_id == id && random.bool()));
            post.remarks
                .replace_all(kept.iter().map(|it| it.clone().into_active_model().into()))
                .push(new());
            Request::Empty { post: id, kept: kept.iter().map(|it| it.id).collect() }
        }
        // The post comes back at once, so that the others always have one to point at.
        (5, _) => {
            graph.cascade_delete(post);
            graph.push(post::ActiveModel { id: Set(id), ..Default::default() });
            return Ok((graph, Request::Empty { post: id, kept: Vec::new() }));
        }
        _ => {
            post.remarks.push(new());
            Request::Other
        }
    };
    graph.merge(post.set_state(random.u8(..).to_string()), db).await?;
    Ok((graph, request))
}
