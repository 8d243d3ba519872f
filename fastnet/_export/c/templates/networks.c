#define NET_SCALES_INPUTS $scales_inputs
#define NET_SCALES_OUTPUTS $scales_outputs
#define NET_MIXES_OUTPUTS $mixes_outputs /* whether a softmax or a norm follows a last product */
#define NET_KEPT $kept /* numbers that a Jacobian keeps for the way back */

/* How many inputs, from `first` on, are handled at once. */
static size_t net_part_size(size_t first)
{
    return NET_INPUTS - first < NET_ROOM ? NET_INPUTS - first : NET_ROOM;
}

static void net_begin(size_t member, const $input *inputs, net_work *work)
{
    const net_node *layer = net_first_product(member);
    net_start_with_biases(layer, work->z);
    for (size_t first = 0; first < NET_INPUTS; first += NET_ROOM) {
        const size_t count = net_part_size(first);
        for (size_t i = 0; i < count; i++) {
#if NET_SCALES_INPUTS
            const net_unit *unit = net_input_units + member * NET_INPUTS + first + i;
            work->x[i] = (net_real)(((double)inputs[first + i] - unit->shift) * unit->factor);
#else
            work->x[i] = (net_real)inputs[first + i];
#endif
        }
        net_forward(layer, first, count, work->x, work->z);
    }
}

void net_predict(const $input *inputs, $output *outputs)
{
    net_work work = {{0}, {0}};
    $output totals[NET_OUTPUTS] = {0};
    for (size_t member = 0; member < NET_MEMBERS; member++) {
        net_begin(member, inputs, &work);
        const net_real *own = net_finish(member, &work, NULL);
        for (size_t j = 0; j < NET_OUTPUTS; j++) {
#if NET_SCALES_OUTPUTS
            const net_unit *unit = net_output_units + member * NET_OUTPUTS + j;
            totals[j] += ($output)((double)own[j] / unit->factor + unit->shift);
#else
            totals[j] += ($output)own[j];
#endif
        }
    }
    for (size_t j = 0; j < NET_OUTPUTS; j++) outputs[j] = totals[j] / NET_MEMBERS;
}

/* The items from `first` on of an array. Its others count as zero, or are not wanted. */
typedef struct {
    size_t first, count;
} net_span;

/* From the slopes in some of a layer's z to those in some of its inputs. The latter start at slopes[0]. */
static void net_backward(const net_node *layer, const net_real *delta, net_span from, net_real *slopes, net_span to)
{
    const net_real *weights = net_weights(layer);
    memset(slopes, 0, to.count * sizeof *slopes);
    if (layer->kind == NET_TRANSPOSED) {
        weights += from.first * layer->inputs + to.first;
        net_add_rows(delta + from.first, from.count, weights, layer->inputs, slopes, to.count);
    } else {
        weights += to.first * layer->outputs + from.first;
        net_add_dots(delta + from.first, from.count, weights, layer->outputs, slopes, to.count);
    }
}

/* Add one network's slopes of one output to `row`, from what its forward pass has kept. */
static void net_add_slopes(size_t member, size_t output, net_real *kept, net_work *work, net_real *row)
{
    const net_node *const start = net_nodes + net_first_nodes[member], *const product = net_first_product(member);
    net_real aside[NET_ASIDE + 1] = {0}, *delta = work->x, *spare = work->z;
    net_span from = {NET_MIXES_OUTPUTS ? 0 : output, NET_MIXES_OUTPUTS ? NET_OUTPUTS : 1};
    for (size_t j = 0; j < NET_OUTPUTS; j++) delta[j] = (net_real)(j == output);
    for (const net_node *node = net_nodes + net_first_nodes[member + 1] - 1; node > product; node--) {
        if (node->kind > NET_TRANSPOSED) {
            net_apply_backward(node, delta, aside, kept + node->kept);
            continue;
        }
        const net_span to = {0, node->inputs};
        net_real *const later = delta;
        delta = spare;
        spare = later;
        net_backward(node, later, from, delta, to);
        from = to;
    }
    for (size_t first = 0; first < NET_INPUTS; first += NET_ROOM) {
        const net_span to = {first, net_part_size(first)};
        net_backward(product, delta, from, spare, to);
        for (const net_node *node = start; node < product; node++) net_apply_backward(node, spare, aside, kept);
        for (size_t i = 0; i < to.count; i++) {
#if NET_SCALES_INPUTS
            spare[i] = (net_real)((double)spare[i] * net_input_units[member * NET_INPUTS + first + i].factor);
#endif
#if NET_SCALES_OUTPUTS
            spare[i] = (net_real)((double)spare[i] / net_output_units[member * NET_OUTPUTS + output].factor);
#endif
            row[first + i] += spare[i];
        }
    }
}

void net_jacobian(const $input *inputs, $real *slopes)
{
    const size_t count = (size_t)NET_OUTPUTS * NET_INPUTS;
    net_real kept[NET_KEPT] = {0};
    net_work work = {{0}, {0}};
    memset(slopes, 0, count * sizeof *slopes);
    for (size_t member = 0; member < NET_MEMBERS; member++) {
        net_begin(member, inputs, &work);
        net_finish(member, &work, kept);
        for (size_t i = 0; i < NET_OUTPUTS; i++) net_add_slopes(member, i, kept, &work, slopes + i * NET_INPUTS);
    }
    for (size_t i = 0; i < count; i++) slopes[i] /= NET_MEMBERS;
}
