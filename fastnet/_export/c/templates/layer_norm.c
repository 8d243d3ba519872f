/* The biases follow the gains. It keeps the values as they are before both, and then the scale. */
static inline void net_layer_norm(
    net_real *values, size_t count, const net_real *gains, net_real epsilon, net_real *kept)
{
    net_real total = 0, squares = 0;
    for (size_t j = 0; j < count; j++) total += values[j];
    for (size_t j = 0; j < count; j++) values[j] -= total / (net_real)count;
    for (size_t j = 0; j < count; j++) squares += values[j] * values[j];
    const net_real variance = squares / (net_real)count + epsilon;
    const net_real scale = NET_SQRT(variance) / variance; /* so that an overflow gives NaN, and not 0 */
    if (kept) {
        for (size_t j = 0; j < count; j++) kept[j] = values[j] * scale;
        kept[count] = scale;
    }
    for (size_t j = 0; j < count; j++) values[j] = net_fma(values[j] * scale, gains[j], gains[count + j]);
}

/* Multiply by the gains, take out the mean and the part along the kept values, and multiply by the scale. */
static inline void net_layer_norm_back(net_real *slopes, size_t count, const net_real *gains, const net_real *kept)
{
    net_real total = 0, along = 0;
    for (size_t j = 0; j < count; j++) {
        slopes[j] *= gains[j];
        total += slopes[j];
        along += slopes[j] * kept[j];
    }
    const net_real mean = total / (net_real)count, part = along / (net_real)count, scale = kept[count];
    for (size_t j = 0; j < count; j++) slopes[j] = (slopes[j] - mean - part * kept[j]) * scale;
}
