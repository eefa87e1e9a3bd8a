// Kernels that are written over `real` are compiled for float64 too: products and convolutions.
#ifndef FRL_BACKEND_CPU_REAL_H
#define FRL_BACKEND_CPU_REAL_H

#ifdef FRL_FLOAT64
typedef double real;
#else
typedef float real;
#endif

#endif
