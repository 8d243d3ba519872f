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

static const net_real *net_weights(const net_node *layer)
{
    return net_parameters + layer->start + layer->outputs;
}

static void net_start_with_biases(const net_node *layer, net_real *z)
{
    memcpy(z, net_parameters + layer->start, layer->outputs * sizeof *z);
}

/* Add to z what `count` of the layer's inputs give, from `first` on. x has their values. */
static void net_forward(const net_node *layer, size_t first, size_t count, const net_real *x, net_real *z)
{
    if (layer->kind == NET_TRANSPOSED) {
        net_add_dots(x, count, net_weights(layer) + first, layer->inputs, z, layer->outputs);
    } else {
        net_add_rows(x, count, net_weights(layer) + first * layer->outputs, layer->outputs, z, layer->outputs);
    }
}

static const net_node *net_first_product(size_t member)
{
    const net_node *node = net_nodes + net_first_nodes[member];
    while (NET_ASIDE && node->kind > NET_TRANSPOSED) node++;
    return node;
}

/* From a network's first product to its outputs, which end up in `work`. Only a Jacobian gives `kept`. */
static inline const net_real *net_finish(size_t member, net_work *work, net_real *kept)
{
    const net_node *node = net_nodes + net_first_nodes[member], *const product = net_first_product(member);
    net_real aside[NET_ASIDE + 1] = {0}, *values = work->z, *spare = work->x;
    for (; node < product; node++) memcpy(aside + node->aside, work->x, node->inputs * sizeof *aside); /* skips */
    while (++node < net_nodes + net_first_nodes[member + 1]) {
        if (node->kind > NET_TRANSPOSED) {
            net_apply_forward(node, values, aside, kept ? kept + node->kept : NULL);
            continue;
        }
        net_real *const inputs = values;
        values = spare;
        spare = inputs;
        net_start_with_biases(node, values);
        net_forward(node, 0, node->inputs, inputs, values);
    }
    return values;
}
