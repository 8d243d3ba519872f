typedef $real net_real;

#define NET_MEMBERS $members /* networks, whose outputs are averaged */
#define NET_ROOM $room /* the length of a working array */
#define NET_LANES $lanes /* numbers in a vector register */

/* Network i has the layers from net_first_layers[i] up to net_first_layers[i + 1]. */
typedef struct {
    uint32_t start; /* of its biases in net_parameters. Its weights follow, a row for each input. */
    uint32_t inputs, outputs;
    int function;
    int is_transposed; /* a narrow layer has a row for each output instead */
} net_layer;

/* a * b + c, fused where that is as fast. */
static inline net_real net_fma(net_real a, net_real b, net_real c)
{
#ifdef $fast_fma
    return $fma(a, b, c);
#else
    return a * b + c;
#endif
}
