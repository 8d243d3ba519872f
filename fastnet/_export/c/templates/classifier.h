/* The classes are:$labels */
#define NET_OUTPUTS $count

/* Store each class's probability in outputs, and return the likeliest class. For an infinite number, a boolean other
   than 0 or 1, or an unknown word in place of a number, store NANs and return -1 - the position of that field. */
int net_predict(const net_row *inputs, double *outputs);

/* A class's label as text, or NULL if there is no such class. */
const char *net_label(int position);
