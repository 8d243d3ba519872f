/* The items that whole blocks leave over. If a loop over them went on with the blocks' counter instead, GCC would warn
   of an overflow that cannot happen. */
static size_t net_rest(size_t count)
{
    return NET_ROOM >= 2 * NET_LANES ? count % (2 * NET_LANES) : count;
}

/* Columns of y, a block at a time. The width is a constant, so that the compiler keeps the sums in registers. */
#define NET_ADD_BLOCKS(block)                                                                     \
    for (; j < width - width % (block); j += (block)) {                                           \
        net_real sums[block];                                                                     \
        for (size_t k = 0; k < (block); k++) sums[k] = y[j + k];                                  \
        for (size_t i = 0; i < count; i++) {                                                      \
            const net_real *row = matrix + i * stride + j;                                        \
            for (size_t k = 0; k < (block); k++) sums[k] = net_fma(x[i], row[k], sums[k]);        \
        }                                                                                         \
        for (size_t k = 0; k < (block); k++) y[j + k] = sums[k];                                  \
    }

/* y[j] += the sum over i of x[i] * matrix[i][j] */
static void net_add_rows(
    const net_real *x, size_t count, const net_real *matrix, size_t stride, net_real *y, size_t width)
{
    const size_t rest = net_rest(width);
#if NET_ROOM >= 2 * NET_LANES
    size_t j = 0;
#if NET_ROOM >= 8 * NET_LANES
    NET_ADD_BLOCKS(8 * NET_LANES)
#endif
    NET_ADD_BLOCKS(2 * NET_LANES)
#endif
    for (size_t i = 0; i < count && rest; i++) {
        for (size_t k = width - rest; k < width; k++) y[k] = net_fma(x[i], matrix[i * stride + k], y[k]);
    }
}

/* y[j] += the sum over i of x[i] * matrix[j][i]. Each lane has a sum of its own, since C may not reorder one. */
static void net_add_dots(
    const net_real *x, size_t count, const net_real *matrix, size_t stride, net_real *y, size_t width)
{
    const size_t rest = net_rest(count);
    for (size_t j = 0; j < width; j++) {
        const net_real *row = matrix + j * stride;
        net_real total = 0;
#if NET_ROOM >= 2 * NET_LANES
        net_real sums[2 * NET_LANES] = {0};
        for (size_t i = 0; i < count - rest; i += 2 * NET_LANES) {
#if defined(__GNUC__) && __GNUC__ >= 8 /* GCC would unroll this loop first, and then vectorise it badly */
#pragma GCC unroll 1
#endif
            for (size_t k = 0; k < 2 * NET_LANES; k++) sums[k] = net_fma(x[i + k], row[i + k], sums[k]);
        }
        for (size_t k = 0; k < NET_LANES; k++) total += sums[k] + sums[k + NET_LANES];
#endif
        for (size_t i = count - rest; i < count; i++) total = net_fma(x[i], row[i], total);
        y[j] += total;
    }
}

static const net_real *net_weights(const net_layer *layer)
{
    return net_parameters + layer->start + layer->outputs;
}

static void net_start_with_biases(const net_layer *layer, net_real *z)
{
    memcpy(z, net_parameters + layer->start, layer->outputs * sizeof *z);
}

/* Add to z what `count` of the layer's inputs give, from `first` on. x has their values. */
static void net_forward(const net_layer *layer, size_t first, size_t count, const net_real *x, net_real *z)
{
    if (layer->is_transposed) {
        net_add_dots(x, count, net_weights(layer) + first, layer->inputs, z, layer->outputs);
    } else {
        net_add_rows(x, count, net_weights(layer) + first * layer->outputs, layer->outputs, z, layer->outputs);
    }
}

/* From the z of a network's first layer to its outputs, which end up in one of the two arrays. */
static const net_real *net_finish(size_t member, net_real *values, net_real *spare)
{
    const net_layer *layer = net_layers + net_first_layers[member];
    for (size_t i = net_first_layers[member] + 1; i < net_first_layers[member + 1]; i++) {
        net_real *const activations = values;
        net_activate(layer->function, activations, layer->outputs);
        layer = net_layers + i;
        values = spare;
        spare = activations;
        net_start_with_biases(layer, values);
        net_forward(layer, 0, layer->inputs, activations, values);
    }
    net_activate(layer->function, values, layer->outputs);
    return values;
}
