#define NET_SCALES_INPUTS $scales_inputs
#define NET_SCALES_OUTPUTS $scales_outputs
#define NET_ENDS_IN_SOFTMAX $is_softmax
#define NET_UNITS $units /* in all the layers of a network */

/* How many inputs, from `first` on, are handled at once. */
static size_t net_part_size(size_t first)
{
    return NET_INPUTS - first < NET_ROOM ? NET_INPUTS - first : NET_ROOM;
}

static void net_first_layer(size_t member, const $input *inputs, net_real *z, net_real *spare)
{
    const net_layer *layer = net_layers + net_first_layers[member];
    net_start_with_biases(layer, z);
    for (size_t first = 0; first < NET_INPUTS; first += NET_ROOM) {
        const size_t count = net_part_size(first);
        for (size_t i = 0; i < count; i++) {
#if NET_SCALES_INPUTS
            const net_unit *unit = net_input_units + member * NET_INPUTS + first + i;
            spare[i] = (net_real)(((double)inputs[first + i] - unit->shift) * unit->factor);
#else
            spare[i] = (net_real)inputs[first + i];
#endif
        }
        net_forward(layer, first, count, spare, z);
    }
}

void net_predict(const $input *inputs, $output *outputs)
{
    net_real z[NET_ROOM] = {0}, spare[NET_ROOM] = {0};
    $output totals[NET_OUTPUTS] = {0};
    for (size_t member = 0; member < NET_MEMBERS; member++) {
        net_first_layer(member, inputs, z, spare);
        const net_real *own = net_finish(member, z, spare);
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
static void net_backward(const net_layer *layer, const net_real *delta, net_span from, net_real *slopes, net_span to)
{
    const net_real *weights = net_weights(layer);
    memset(slopes, 0, to.count * sizeof *slopes);
    if (layer->is_transposed) {
        weights += from.first * layer->inputs + to.first;
        net_add_rows(delta + from.first, from.count, weights, layer->inputs, slopes, to.count);
    } else {
        weights += to.first * layer->outputs + from.first;
        net_add_dots(delta + from.first, from.count, weights, layer->outputs, slopes, to.count);
    }
}

/* Add one network's slopes of one output to `row`. `own` has the slopes of all its activations, end to end. */
static void net_add_slopes(size_t member, size_t output, const net_real *own, size_t units, net_real *row)
{
    net_real one[NET_ROOM] = {0}, other[NET_ROOM] = {0}, *delta = one, *spare = other;
    own += units - NET_OUTPUTS;
#if NET_ENDS_IN_SOFTMAX /* for which `own` has the outputs themselves */
    net_span from = {0, NET_OUTPUTS};
    for (size_t j = 0; j < NET_OUTPUTS; j++) delta[j] = own[output] * ((net_real)(j == output) - own[j]);
#else
    net_span from = {output, 1};
    delta[output] = own[output];
#endif
    for (size_t i = net_first_layers[member + 1] - 1; i > net_first_layers[member]; i--) {
        const net_span to = {0, net_layers[i].inputs};
        net_real *const later = delta;
        delta = spare;
        spare = later;
        net_backward(net_layers + i, later, from, delta, to);
        own -= to.count;
        for (size_t j = 0; j < to.count; j++) delta[j] *= own[j];
        from = to;
    }
    for (size_t first = 0; first < NET_INPUTS; first += NET_ROOM) {
        const net_span to = {first, net_part_size(first)};
        net_backward(net_layers + net_first_layers[member], delta, from, spare, to);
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

/* Run a network, store the slopes of its activations end to end, and return how many there are. */
static size_t net_find_slopes(size_t member, const $input *inputs, net_real *own)
{
    net_real z[NET_ROOM] = {0}, spare[NET_ROOM] = {0};
    size_t units = 0;
    net_first_layer(member, inputs, z, spare);
    for (size_t i = net_first_layers[member]; i < net_first_layers[member + 1]; i++) {
        const net_layer *layer = net_layers + i;
        if (i > net_first_layers[member]) {
            memcpy(spare, z, sizeof z);
            net_start_with_biases(layer, z);
            net_forward(layer, 0, layer->inputs, spare, z);
        }
        net_activate_with_slopes(layer->function, z, own + units, layer->outputs);
        units += layer->outputs;
    }
#if NET_ENDS_IN_SOFTMAX
    memcpy(own + units - NET_OUTPUTS, z, NET_OUTPUTS * sizeof *z);
#endif
    return units;
}

void net_jacobian(const $input *inputs, $real *slopes)
{
    const size_t count = (size_t)NET_OUTPUTS * NET_INPUTS;
    net_real own[NET_UNITS] = {0};
    memset(slopes, 0, count * sizeof *slopes);
    for (size_t member = 0; member < NET_MEMBERS; member++) {
        const size_t units = net_find_slopes(member, inputs, own);
        for (size_t i = 0; i < NET_OUTPUTS; i++) net_add_slopes(member, i, own, units, slopes + i * NET_INPUTS);
    }
    for (size_t i = 0; i < count; i++) slopes[i] /= NET_MEMBERS;
}
