int net_predict(const net_row *inputs, double *outputs)
{
    net_real mean = 0;
    const int status = net_run(inputs, &mean, outputs);
    if (status) return status;
    double answer = (double)mean * $scale + $offset;
${limits}    outputs[0] = answer;
    return 0;
}
