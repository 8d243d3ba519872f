/* Subtract the largest, so that no exponential overflows. */
static void net_lower_logits(net_real *values, size_t count)
{
    net_real largest = values[0];
    for (size_t j = 1; j < count; j++) largest = largest < values[j] ? values[j] : largest;
    for (size_t j = 0; j < count; j++) values[j] -= largest;
}

static void net_normalise(net_real *values, size_t count, net_real *kept)
{
    net_real total = 0;
    for (size_t j = 0; j < count; j++) total += values[j];
    for (size_t j = 0; kept && j < count; j++) kept[j] = values[j] / total;
    for (size_t j = 0; j < count; j++) values[j] /= total;
}

static inline void net_softmax_back(net_real *slopes, size_t count, const net_real *outputs)
{
    net_real mean = 0;
    for (size_t j = 0; j < count; j++) mean += slopes[j] * outputs[j];
    for (size_t j = 0; j < count; j++) slopes[j] = outputs[j] * (slopes[j] - mean);
}
