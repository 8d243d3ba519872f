/* Replace each z by its activation. */
static void net_activate(int function, net_real *values, size_t count)
{
    switch (function) {
${cases}    default:
        break;
    }
}
