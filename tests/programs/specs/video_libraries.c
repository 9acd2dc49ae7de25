#include "video_libraries.h"

#include <stdlib.h>

int cuvidCreateDecoder(void** decoder, void* description) {
  (void)description;
  *decoder = malloc(1);
  return 0;
}

int cuvidDestroyDecoder(void* decoder) {
  free(decoder);
  return 0;
}

int optixQueryFunctionTable(int version) { return version + 1; }

double NvEncodeAPICreateInstance(long a, long b, long c, long d, long e, long f, long g, long h, long i, double x,
                                 float y, struct Wide wide) {
  return (double)(a + b + c + d + e + f + g + h + i + wide.words[0] + wide.words[7]) + x + y;
}
