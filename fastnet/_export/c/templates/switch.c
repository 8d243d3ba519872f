/* The $direction pass through a node that is no product, in place. `kept` is the node's own part, or NULL. */
static inline void net_apply_$direction(const net_node *node, net_real *values, net_real *aside, net_real *kept)
{
    const net_real *parameters = net_parameters + node->start;
    const size_t count = node->outputs;
    aside += node->aside;
    switch (node->kind) {
${cases}    default:
        (void)parameters, (void)aside, (void)kept;
        break;
    }
}
