/* Numbers are taken apart as those of IEEE 754. This fails to compile where they have another size. */
typedef uint${bits}_t net_bits;
typedef char net_needs_${bits}_bit_reals[sizeof(net_real) == sizeof(net_bits) ? 1 : -1];

static inline net_bits net_bits_of(net_real x)
{
    net_bits bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline net_real net_real_of(net_bits bits)
{
    net_real x;
    memcpy(&x, &bits, sizeof x);
    return x;
}
