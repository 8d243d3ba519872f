#define NET_OUTPUTS 1

/* Store the row's prediction in outputs[0], and return 0. For an infinite number, a boolean other than 0 or 1, or an
   unknown word in place of a number, store NAN and return -1 - the position of that field. */
int net_predict(const net_row *inputs, double *outputs);
