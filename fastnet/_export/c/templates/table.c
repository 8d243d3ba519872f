/* A missing number is NaN. These two look at the bits, since -ffast-math assumes that every number is finite. */
typedef char net_needs_64_bit_doubles[sizeof(double) == sizeof(uint64_t) ? 1 : -1];

static int net_compare_with_infinity(double x)
{
    const uint64_t infinity = (uint64_t)0x7FF << 53;
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return (bits << 1 > infinity) - (bits << 1 < infinity);
}

static int net_is_missing(double x)
{
    return net_compare_with_infinity(x) > 0;
}

net_row net_empty_row(void)
{
    const double no_number = (double)NAN;
    const char *const no_text = NULL;
    net_row row;
    memset(&row, 0, sizeof row);
    for (size_t i = 0; i < NET_FIELDS; i++) {
        char *const place = (char *)&row + net_fields[i].offset;
        if (net_fields[i].kind < NET_IS_CATEGORY) {
            memcpy(place, &no_number, sizeof no_number);
        } else {
            memcpy(place, &no_text, sizeof no_text);
        }
    }
    return row;
}

const char *net_column(int field)
{
    return field < 0 || field >= NET_FIELDS ? NULL : (const char *)net_texts + net_fields[field].column;
}

/* Store each field's number or code in cells. Return 0, or -1 - the position of a field that is refused. */
static int net_read(const net_row *row, double *cells)
{
    for (int i = 0; i < NET_FIELDS; i++) {
        const net_field *field = net_fields + i;
        const char *const place = (const char *)row + field->offset;
        if (field->is_used && field->kind < NET_IS_CATEGORY) {
            memcpy(cells + i, place, sizeof *cells);
            if (net_is_missing(cells[i])) continue;
            if (net_compare_with_infinity(cells[i]) == 0) return -1 - i;
            if (field->kind == NET_IS_BOOLEAN && cells[i] != 0 && cells[i] != 1) return -1 - i;
        }
#if NET_HAS_WORDS
        if (field->is_used && field->kind >= NET_IS_CATEGORY) {
            const char *text;
            memcpy(&text, place, sizeof text);
            const uint32_t code = net_code_of(field, text ? text : "");
            cells[i] = code;
            if (i > 0 && field->kind == NET_IS_WORD && text && *text) {
                if (code == field->other) return -1 - i;
                cells[i - 1] = (double)NAN;
            }
        }
#endif
    }
    return 0;
}

static double net_clip(double x, double least, double most)
{
    return x < least ? least : x > most ? most : x;
}

/* Add what one input gives to the first product. */
static void net_add_feature(const net_node *layer, size_t input, double feature, net_work *work)
{
    const net_real x = (net_real)feature;
    if (x != 0) net_forward(layer, input, 1, &x, work->z);
    if (NET_ASIDE && input < NET_ROOM) work->x[input] = x;
}

/* Add a number's features, from the layer's `input` on, and return the input after them. */
static size_t net_add_number(const net_node *layer, size_t input, const net_code *code, double x, net_work *work)
{
    const double *edges = net_knots + code->knots, *steps = edges + code->bins + (code->bins > 0);
    const int is_missing = net_is_missing(x);
    if (is_missing) {
        x = code->median;
    } else if (code->period != 0) {
        x = fmod(x, code->period);
        if (x < 0) x += code->period;
    }
    const double scaled = net_clip((x - code->median) / code->scale, -NET_FARTHEST, NET_FARTHEST);
    const double relative = scaled / code->clip;
    net_add_feature(layer, input++, code->factor * scaled / sqrt(1 + relative * relative), work);
    for (size_t i = 0; i < code->bins; i++) {
        const double ramp = net_clip((x - edges[i]) / (edges[i + 1] - edges[i]), 0, 1) - (edges[i + 1] <= code->median);
        net_add_feature(layer, input++, code->factor * code->ramp_height * ramp, work);
    }
    if (code->steps) {
        size_t passed = 0;
        while (passed < code->steps && steps[passed] < x) passed++;
        net_add_feature(layer, input++, code->factor * steps[code->steps + passed], work);
    }
    if (code->flags_missing) net_add_feature(layer, input++, code->factor * is_missing, work);
    return input;
}

/* Add the mean of the networks' outputs to `mean`, and return 0. For a refused row, make the answers NaN. */
static int net_run(const net_row *row, net_real *mean, double *answers)
{
    double cells[NET_FIELDS] = {0};
    net_work all = {{0}, {0}}, *const work = &all;
    const int status = net_read(row, cells);
    if (status) {
        for (size_t j = 0; j < NET_OUTPUTS; j++) answers[j] = (double)NAN;
        return status;
    }
    for (size_t member = 0; member < NET_MEMBERS; member++) {
        const net_node *layer = net_first_product(member);
        size_t input = 0;
        net_start_with_biases(layer, work->z);
        if (NET_ASIDE) memset(work->x, 0, sizeof work->x);
        for (size_t i = net_first_codes[member]; i < net_first_codes[member + 1]; i++) {
            const net_code *code = net_codes + i;
            const double cell = cells[code->field];
            if (code->is_number) {
                input = net_add_number(layer, input, code, cell, work);
            } else {
                if (cell < code->categories) net_add_feature(layer, input + (size_t)cell, code->factor, work);
                input += code->categories;
            }
        }
        const net_real *own = net_finish(member, work, NULL);
        for (size_t j = 0; j < NET_LAST_UNITS; j++) mean[j] += own[j];
    }
    for (size_t j = 0; j < NET_LAST_UNITS; j++) mean[j] /= NET_MEMBERS;
    return 0;
}
