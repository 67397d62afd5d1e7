use std::{ops::Range, sync::Arc};

use candle_core::Tensor;

use super::{Backend, Stages, stage::Stage};
use crate::{Pass, Result};

/// The values in a tile's widest activation: a few fit in the last-level cache together.
const TILE_VALUES: usize = 3 << 19;
const MIN_TILE_ROWS: usize = 32;

/// Runs a [`Body`](super::Body) over one recording in tiles, with the result of one whole pass.
pub struct BodyStream(Box<dyn AnyStream>);

soundward_core::brief_debug!(BodyStream);

impl BodyStream {
    pub(super) fn new<B: Backend>(body: Arc<Stages<B>>) -> Self {
        let queues = body.stages.iter().map(|_| Queue { pieces: Vec::new(), context: 0 }).collect();
        Self(Box::new(Stream { body, queues }))
    }

    /// Takes 1 × rows × channels × columns, and returns the finished steps in pieces of
    /// 1 × steps × features. Work waits until there is a whole tile of it.
    pub fn push(&mut self, rows: &Tensor) -> Result<Vec<Tensor>> {
        self.0.advance(Some(rows), Urgency::WholeTiles)
    }

    /// Returns every step that the rows so far determine.
    pub fn flush(&mut self) -> Result<Vec<Tensor>> {
        self.0.advance(None, Urgency::Now)
    }

    /// Ends the recording, returns the remaining steps, and resets.
    pub fn finish(&mut self) -> Result<Vec<Tensor>> {
        self.0.advance(None, Urgency::End)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Urgency {
    WholeTiles,
    Now,
    End,
}

trait AnyStream: Send + Sync {
    fn advance(&mut self, rows: Option<&Tensor>, urgency: Urgency) -> Result<Vec<Tensor>>;
}

struct Stream<B: Backend> {
    body: Arc<Stages<B>>,
    queues: Vec<Queue<B>>,
}

type Piece<B> = (Arc<<B as Backend>::Map>, Range<usize>);

impl<B: Backend> AnyStream for Stream<B> {
    fn advance(&mut self, rows: Option<&Tensor>, urgency: Urgency) -> Result<Vec<Tensor>> {
        let mut pieces: Vec<Piece<B>> = Vec::new();
        if let Some(rows) = rows {
            pieces.push((Arc::new(self.body.import(rows, 1)?), 0..rows.dim(1)?));
        }
        let backend = &self.body.backend;
        for (stage, queue) in self.body.stages.iter().zip(&mut self.queues) {
            queue.pieces.append(&mut pieces);
            while let Some(piece) = queue.run_tile(backend, stage, urgency)? {
                pieces.push(piece);
            }
            if urgency == Urgency::End {
                queue.pieces = Vec::new();
                queue.context = 0;
            }
        }
        pieces
            .into_iter()
            .map(|(map, rows)| Ok(backend.export(&map)?.narrow(1, rows.start, rows.len())?))
            .collect()
    }
}

/// The rows that wait for a stage.
struct Queue<B: Backend> {
    pieces: Vec<Piece<B>>,
    /// How many of the first rows are done, and stay only as the past of later ones.
    context: usize,
}

impl<B: Backend> Queue<B> {
    fn run_tile(&mut self, backend: &B, stage: &Stage<B>, urgency: Urgency) -> Result<Option<Piece<B>>> {
        let Some((first, _)) = self.pieces.first() else { return Ok(None) };
        let pool = stage.config.time_pool;
        let [past, future] = stage.reach;
        let tile = (TILE_VALUES / (B::shape(first).columns * stage.config.width))
            .max(MIN_TILE_ROWS)
            .next_multiple_of(4 * pool);
        let waiting = self.pieces.iter().map(|(_, rows)| rows.len()).sum::<usize>();
        let ready = (waiting - self.context).saturating_sub(if urgency == Urgency::End { 0 } else { future })
            / pool
            * pool;
        // Holding half a tile back avoids a tiny last one, which would read all the weights again.
        let rows = if ready >= tile + tile / 2 {
            tile
        } else if urgency == Urgency::WholeTiles {
            0
        } else {
            ready
        };
        if rows == 0 {
            return Ok(None);
        }
        let done = self.context + rows;
        let input = self.slice(0..waiting.min(done + future));
        let input =
            backend.join(&input.iter().map(|(map, rows)| (&**map, rows.clone())).collect::<Vec<_>>())?;
        let output = stage.forward(backend, Arc::new(input), &mut Pass::inference(), None)?;
        let valid = self.context / pool..done / pool;
        self.context = past.next_multiple_of(pool).min(done);
        self.pieces = self.slice(done - self.context..waiting);
        Ok(Some((output, valid)))
    }

    fn slice(&self, wanted: Range<usize>) -> Vec<Piece<B>> {
        let mut offset = 0;
        let overlap = |(map, rows): &Piece<B>| {
            let place = |row: usize| rows.start + row.saturating_sub(offset).min(rows.len());
            let kept = place(wanted.start)..place(wanted.end);
            offset += rows.len();
            (!kept.is_empty()).then(|| (map.clone(), kept))
        };
        self.pieces.iter().filter_map(overlap).collect()
    }
}
