//! From an error to a status code.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use sea_orm_key_table::{Violation, prelude::*};

pub struct Failure(pub StatusCode);

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        eprintln!("{error}");
        Self(match (error.violation(), error.kind()) {
            // It is not this tenant's row, or not that order's line.
            _ if matches!(error, Error::MissingRow { .. }) => StatusCode::NOT_FOUND,
            (Some(Violation::Unique | Violation::HasChildren), _) | (_, ErrorKind::Conflict) => {
                StatusCode::CONFLICT
            }
            (Some(_), _) | (_, ErrorKind::InvalidInput) => StatusCode::UNPROCESSABLE_ENTITY,
            (_, ErrorKind::Unavailable) => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        })
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        self.0.into_response()
    }
}
