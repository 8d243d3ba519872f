/* The model "$name", exported by fastnet $version. Compile its .c file as C99 or C++, and link with the maths library.
   It allocates nothing and keeps no state, so any thread may call it.
   Optimised by GCC for a Cortex-M4, a call takes at most about $stack bytes of stack. Its constants take about
   $constants bytes of flash, and its code, with the maths that it links, up to about 20,000 more. */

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
