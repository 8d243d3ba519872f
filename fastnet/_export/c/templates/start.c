/* Exported by fastnet. The header says how to call it. */

$header

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
