/* Inputs and outputs are in the training data's own units and order, and are not checked. */
#define NET_INPUTS $inputs
#define NET_OUTPUTS $outputs

/* One row's outputs, which may overwrite its inputs. */
void net_predict(const $input *inputs, $output *outputs);

/* slopes[i * NET_INPUTS + j] becomes the slope of output i in input j. The two arrays must not overlap. */
void net_jacobian(const $input *inputs, $real *slopes);
