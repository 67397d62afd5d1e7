// Compiled at run time, once with HALF defined for bf16 activations and once for f32.
//
// Activations are clips x rows x columns x channels, with the channels padded to eights. A thread
// takes eight channels of a pixel. No thread waits for another: sums go through partial results.

#define KERNEL(name, ...) extern "C" __global__ void name(unsigned count, __VA_ARGS__)
#define THREAD const unsigned id = blockIdx.x * blockDim.x + threadIdx.x; if (id >= count) return
#define LANES _Pragma("unroll") for (int lane = 0; lane < 8; ++lane)

struct __align__(16) Eight { float v[8]; };

#ifdef HALF
struct __align__(16) Stored { unsigned short v[8]; };

__device__ inline Eight load(const Stored* from) {
    const Stored stored = *from;
    Eight values;
    LANES values.v[lane] = __uint_as_float((unsigned)stored.v[lane] << 16);
    return values;
}

__device__ inline void store(Stored* to, const Eight& values) {
    Stored stored;
    LANES {
        // Rounds to the nearest, ties to even. A NaN would carry into the sign.
        const unsigned bits = __float_as_uint(values.v[lane]);
        stored.v[lane] = values.v[lane] != values.v[lane] ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    }
    *to = stored;
}
#else
typedef Eight Stored;
__device__ inline Eight load(const Stored* from) { return *from; }
__device__ inline void store(Stored* to, const Eight& values) { *to = values; }
#endif

// The same hash as `Mask::factors`.
__device__ inline float dropout(unsigned index, unsigned seed, unsigned threshold, float gain) {
    unsigned hash = index * 0x9E3779B1u ^ seed;
    hash = (hash ^ hash >> 16) * 0x85EBCA6Bu;
    hash = (hash ^ hash >> 13) * 0xC2B2AE35u;
    return hash >= threshold ? gain : 0.0f;
}

KERNEL(mask, float* factors, unsigned seed, unsigned threshold, float gain) {
    THREAD;
    factors[id] = dropout(id, seed, threshold, gain);
}

KERNEL(gather, const float* input, Stored* output, unsigned groups, unsigned columns, unsigned channels,
       unsigned column_stride, unsigned channel_stride) {
    THREAD;
    const unsigned pixel = id / groups, first = id % groups * 8;
    const float* from = input + (unsigned long long)(pixel / columns) * columns * channels + pixel % columns * column_stride;
    Eight values;
    LANES values.v[lane] = first + lane < channels ? from[(first + lane) * channel_stride] : 0.0f;
    store(output + id, values);
}

KERNEL(pool, const Stored* input, Stored* output, unsigned groups, unsigned rows, unsigned columns, unsigned height, unsigned width) {
    THREAD;
    const unsigned pixel = id / groups, column = pixel % (columns / width), row = pixel / (columns / width);
    const unsigned first = (row / (rows / height) * rows + row % (rows / height) * height) * columns + column * width;
    Eight mean = {};
    for (unsigned i = 0; i < height; ++i) {
        for (unsigned j = 0; j < width; ++j) {
            const Eight values = load(input + (first + i * columns + j) * groups + id % groups);
            LANES mean.v[lane] += values.v[lane];
        }
    }
    LANES mean.v[lane] /= height * width;
    store(output + id, mean);
}

KERNEL(spread, const Stored* gradient, Stored* output, unsigned groups, unsigned rows, unsigned columns, unsigned height, unsigned width) {
    THREAD;
    const unsigned pixel = id / groups, column = pixel % columns / width, row = pixel / columns % rows / height;
    Eight values = {};
    if (column < columns / width && row < rows / height) {
        values = load(gradient + ((pixel / columns / rows * (rows / height) + row) * (columns / width) + column) * groups + id % groups);
        LANES values.v[lane] /= height * width;
    }
    store(output + id, values);
}

// `partial` is slices x 2 x channels. `count` is a multiple of `groups`, so a thread keeps its channels.
KERNEL(sum_moments, const Stored* raw, Eight* partial, unsigned groups, unsigned length) {
    THREAD;
    Eight sums = {}, squares = {};
#pragma unroll 4
    for (unsigned at = id; at < length; at += count) {
        const Eight values = load(raw + at);
        LANES { sums.v[lane] += values.v[lane]; squares.v[lane] += values.v[lane] * values.v[lane]; }
    }
    partial[id / groups * 2 * groups + id % groups] = sums;
    partial[(id / groups * 2 + 1) * groups + id % groups] = squares;
}

// Folds `length` values onto `count`, which is a multiple of their row's length.
KERNEL(fold_rows, const float* input, float* output, unsigned length) {
    THREAD;
    float sum = 0.0f;
    for (unsigned at = id; at < length; at += count) sum += input[at];
    output[id] = sum;
}

// `statistics` is the mean, the inverse deviation, the gain and the offset, each `padded` long.
KERNEL(finish_moments, const float* sums, const float* scale, const float* shift, float* running_mean, float* running_variance,
       float* statistics, unsigned padded, float pixels, float momentum, float epsilon) {
    THREAD;
    const float mean = sums[id] / pixels, variance = fmaxf(sums[padded + id] / pixels - mean * mean, 0.0f);
    const float inverse = 1.0f / sqrtf(variance + epsilon);
    running_mean[id] += momentum * (mean - running_mean[id]);
    running_variance[id] += momentum * (variance * pixels / fmaxf(pixels - 1.0f, 1.0f) - running_variance[id]);
    statistics[id] = mean;
    statistics[padded + id] = inverse;
    statistics[2 * padded + id] = scale[id] * inverse;
    statistics[3 * padded + id] = shift[id] - mean * scale[id] * inverse;
}

// `affine` is the gains and then the offsets. `add` may be null, and `output` may be `raw`.
KERNEL(activate, const Stored* raw, const Eight* affine, const Stored* add, Stored* output, unsigned groups, unsigned channels,
       unsigned relu, unsigned seed, unsigned threshold, float dropout_gain) {
    THREAD;
    const Eight gain = affine[id % groups], offset = affine[groups + id % groups];
    Eight values = load(raw + id), added = {};
    if (add) added = load(add + id);
    LANES {
        float value = values.v[lane] * gain.v[lane] + offset.v[lane] + added.v[lane];
        if (threshold) value *= dropout(id / groups * channels + id % groups * 8 + lane, seed, threshold, dropout_gain);
        values.v[lane] = relu && value < 0.0f ? 0.0f : value;
    }
    store(output + id, values);
}

// Takes the gradient through the ReLU and dropout, if `output` is not null, and sums it plain and
// times the normalised value.
KERNEL(sum_gradients, Stored* gradient, const Stored* output, const Stored* raw, const Eight* statistics, Eight* partial,
       unsigned groups, unsigned length, float dropout_gain) {
    THREAD;
    const Eight mean = statistics[id % groups], inverse = statistics[groups + id % groups];
    Eight sums = {}, weighted = {};
    for (unsigned at = id; at < length; at += count) {
        Eight values = load(gradient + at);
        const Eight raws = load(raw + at);
        if (output) {
            const Eight outputs = load(output + at);
            LANES values.v[lane] = outputs.v[lane] > 0.0f ? values.v[lane] * dropout_gain : 0.0f;
            store(gradient + at, values);
        }
        LANES { sums.v[lane] += values.v[lane]; weighted.v[lane] += values.v[lane] * (raws.v[lane] - mean.v[lane]) * inverse.v[lane]; }
    }
    partial[id / groups * 2 * groups + id % groups] = sums;
    partial[(id / groups * 2 + 1) * groups + id % groups] = weighted;
}

// Overwrites `raw` with its gradient.
KERNEL(denormalise, const Stored* gradient, Stored* raw, const Eight* statistics, const Eight* sums, unsigned groups, float pixels) {
    THREAD;
    const unsigned group = id % groups;
    const Eight mean = statistics[group], inverse = statistics[groups + group], gain = statistics[2 * groups + group];
    const Eight sum = sums[group], weighted = sums[groups + group], gradients = load(gradient + id);
    Eight values = load(raw + id);
    LANES {
        const float normalised = (values.v[lane] - mean.v[lane]) * inverse.v[lane];
        values.v[lane] = gain.v[lane] * (gradients.v[lane] - (sum.v[lane] + normalised * weighted.v[lane]) / pixels);
    }
    store(raw + id, values);
}

// A thread is one unit of one direction of one clip. `row` is its place in clips x steps x directions.
#define GRU_PLACE \
    const unsigned unit = id % hidden, direction = id / hidden % directions, clip = id / hidden / directions; \
    const unsigned row = (clip * steps + (direction ? steps - 1 - iteration : iteration)) * directions + direction; \
    const int onward = (direction ? -1 : 1) * (int)directions; \
    const unsigned at = row * hidden + unit, plane = count * steps

// `saved` is the previous state, the three gates and the recurrent part of the last, each shaped as the output.
KERNEL(gru_step, const float* input, const float* weight, const float* bias, const float* initial, float* output, float* saved,
       unsigned steps, unsigned directions, unsigned hidden, unsigned iteration) {
    THREAD;
    GRU_PLACE;
    const float* state = iteration ? output + (row - onward) * hidden : initial + (id - unit);
    weight += direction * hidden * 3 * hidden + unit;
    bias += direction * 3 * hidden + unit;
    input += row * 3 * hidden + unit;
    float reset = bias[0], update = bias[hidden], carried = bias[2 * hidden];
#pragma unroll 16
    for (unsigned k = 0; k < hidden; ++k) {
        reset += state[k] * weight[3 * k * hidden];
        update += state[k] * weight[(3 * k + 1) * hidden];
        carried += state[k] * weight[(3 * k + 2) * hidden];
    }
    reset = 1.0f / (1.0f + expf(-reset - input[0]));
    update = 1.0f / (1.0f + expf(-update - input[hidden]));
    const float fresh = tanhf(input[2 * hidden] + reset * carried), previous = state[unit];
    output[at] = fresh + update * (previous - fresh);
    saved[at] = previous;
    saved[plane + at] = reset;
    saved[2 * plane + at] = update;
    saved[3 * plane + at] = fresh;
    saved[4 * plane + at] = carried;
}

// `transposed` is directions x gates x hidden. `of_state` carries what passes the update gate.
KERNEL(gru_step_back, const float* gradient, const float* transposed, const float* saved, float* of_state, float* of_input,
       float* of_recurrent, unsigned steps, unsigned directions, unsigned hidden, unsigned iteration) {
    THREAD;
    GRU_PLACE;
    float total = gradient[at];
    if (iteration + 1 < steps) {
        const float* later = of_recurrent + (row + onward) * 3 * hidden;
        transposed += direction * 3 * hidden * hidden + unit;
        total += of_state[id];
#pragma unroll 32
        for (unsigned k = 0; k < 3 * hidden; ++k) total += later[k] * transposed[k * hidden];
    }
    const float previous = saved[at], reset = saved[plane + at], update = saved[2 * plane + at], fresh = saved[3 * plane + at];
    const float of_fresh = total * (1.0f - update) * (1.0f - fresh * fresh);
    const unsigned gate = row * 3 * hidden + unit;
    of_input[gate] = of_recurrent[gate] = of_fresh * saved[4 * plane + at] * reset * (1.0f - reset);
    of_input[gate + hidden] = of_recurrent[gate + hidden] = total * (previous - fresh) * update * (1.0f - update);
    of_input[gate + 2 * hidden] = of_fresh;
    of_recurrent[gate + 2 * hidden] = of_fresh * reset;
    of_state[id] = total * update;
}

KERNEL(adam, float* weights, const float* gradient, float* moments, float beta_1, float beta_2, float keep, float rate, float epsilon) {
    THREAD;
    const float first = moments[id] = beta_1 * moments[id] + (1.0f - beta_1) * gradient[id];
    const float second = moments[count + id] = beta_2 * moments[count + id] + (1.0f - beta_2) * gradient[id] * gradient[id];
    weights[id] = keep * weights[id] - rate * first / (sqrtf(second) + epsilon);
}
