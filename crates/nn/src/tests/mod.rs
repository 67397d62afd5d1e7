mod candle_nn;
mod fit;
mod references;
