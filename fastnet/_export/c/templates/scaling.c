/* The layers work on (number - shift) * factor. Each network has its own for each input, and for each output. */
typedef struct {
    double shift, factor;
} net_unit;
