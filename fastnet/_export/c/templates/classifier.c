int net_predict(const net_row *inputs, double *outputs)
{
    net_real mean[NET_LAST_UNITS] = {0};
    const int status = net_run(inputs, mean, outputs);
    if (status) return status;
#if NET_LAST_UNITS == 1
    outputs[0] = 1 - (double)mean[0];
    outputs[1] = (double)mean[0];
#else
    double total = 0;
    for (size_t j = 0; j < NET_LAST_UNITS; j++) total += (double)mean[j];
    for (size_t j = 0; j < NET_LAST_UNITS; j++) outputs[j] = (double)mean[j] / total;
#endif
    int likeliest = 0;
    for (int j = 1; j < NET_OUTPUTS; j++) likeliest = outputs[j] > outputs[likeliest] ? j : likeliest;
    return likeliest;
}

const char *net_label(int position)
{
    return position < 0 || position >= NET_OUTPUTS ? NULL : (const char *)net_texts + net_labels[position];
}
