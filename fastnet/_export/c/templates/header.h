/* The model "$name", exported by fastnet $version. Compile its .c file as C99 or C++, and link with the maths library.
   It allocates nothing and keeps no state, so any thread may call it. Its arrays take about $stack bytes of stack. */

/* $summary */

#ifndef FASTNET_${name}_H
#define FASTNET_${name}_H

#ifdef __cplusplus
extern "C" {
#endif

${declarations}#ifdef __cplusplus
}
#endif

#endif
