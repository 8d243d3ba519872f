/* Replace each z by its activation, and store that one's slope. */
static void net_activate_with_slopes(int function, net_real *values, net_real *slopes, size_t count)
{
    switch (function) {
${cases}    default:
        (void)slopes;
        break;
    }
}
