typedef $real net_real;

#define NET_MEMBERS $members /* networks, whose outputs are averaged */
#define NET_ROOM $room /* the length of a working array */
#define NET_ASIDE $aside /* numbers that skips carry at one time */
#define NET_LANES $lanes /* numbers in a vector register */
#define NET_SQRT sqrt$f

#if defined(__GNUC__) && defined(__AVX__) /* a wide load is slower across two cache lines */
#define NET_CACHE_ALIGNED __attribute__((aligned(64)))
#else
#define NET_CACHE_ALIGNED
#endif

/* Two kinds of node are products. Their biases come first, and then a row of weights for each input, or in a narrow
   layer for each output. Any other kind is a case of net_apply_forward. */
enum { NET_DENSE, NET_TRANSPOSED };

/* Network i has the nodes from net_first_nodes[i] up to net_first_nodes[i + 1]. */
typedef struct {
    uint32_t kind, inputs, outputs;
    uint32_t start; /* of its part of net_parameters */
    uint32_t aside; /* where its skip has its numbers */
    uint32_t kept; /* where it keeps what a Jacobian needs on the way back */
} net_node;

/* The first product goes to z. If a skip starts at the inputs, they all fit in x, and are left there. */
typedef struct {
    net_real x[NET_ROOM], z[NET_ROOM];
} net_work;

/* a * b + c, fused where that is as fast. */
static inline net_real net_fma(net_real a, net_real b, net_real c)
{
#ifdef $fast_fma
    return fma$f(a, b, c);
#else
    return a * b + c;
#endif
}
