//! The calls of `refreshd.v1.InsightService`.

use std::sync::Arc;

use refreshd_proto::v1::{self, insight_service_server::InsightService};
use tokio::{sync::Semaphore, task};
use tonic::{Request, Response, Status};

use super::{History, Summary, fleet};
use crate::{security::Caller, store::redis::Board};

/// Answers from a replica's history, and from what the others have posted.
pub(crate) struct Insight {
    history: Arc<History>,
    board: Option<Arc<Board>>,
    /// An answer works on a copy of history, so they are made one at a time.
    turn: Arc<Semaphore>,
}

impl Insight {
    pub fn new(history: Arc<History>, board: Option<Arc<Board>>) -> Self {
        Self { history, board, turn: Arc::new(Semaphore::new(1)) }
    }

    async fn answer<Question: Send + 'static, Answer: Send + 'static>(
        &self,
        request: Request<Question>,
        cluster: fn(&Question) -> &str,
        answer: fn(&Summary, &Question) -> Result<Answer, Status>,
    ) -> Result<Response<Answer>, Status> {
        let (caller, question, history) = (Caller::of(&request)?, request.into_inner(), self.history.clone());
        caller.check_filter(cluster(&question))?;
        let turn = self.turn.clone().acquire_owned().await;
        let (notes, whole) = match &self.board {
            Some(board) => fleet::collect(board).await,
            None => (Vec::new(), true),
        };
        let work = task::spawn_blocking(move || {
            let _turn = turn;
            let sees = |server: &str, name: &str| caller.sees(server, name);
            let mut summary = history.summary(sees);
            summary.partial = !whole;
            fleet::merge(&mut summary, &notes, sees);
            answer(&summary, &question)
        });
        work.await.map_err(|_| Status::internal("the history could not be read"))?.map(Response::new)
    }
}

#[tonic::async_trait]
impl InsightService for Insight {
    async fn top(&self, request: Request<v1::TopRequest>) -> Result<Response<v1::TopResponse>, Status> {
        self.answer(request, |question| &question.cluster, |summary, question| Ok(summary.top(question))).await
    }

    async fn explain(&self, request: Request<v1::ExplainRequest>) -> Result<Response<v1::ExplainResponse>, Status> {
        self.answer(request, |question| &question.cluster, Summary::explain).await
    }

    async fn suggest(&self, request: Request<v1::SuggestRequest>) -> Result<Response<v1::SuggestResponse>, Status> {
        self.answer(request, |question| &question.cluster, |summary, question| Ok(summary.suggest(question))).await
    }
}
