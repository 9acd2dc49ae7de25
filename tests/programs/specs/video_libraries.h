// Stand-ins for the entry points of NVIDIA's decoder, encoder and OptiX.
#pragma once

int cuvidCreateDecoder(void** decoder, void* description);
int cuvidDestroyDecoder(void* decoder);
int optixQueryFunctionTable(int version);

// Not the real type: this one has every way of passing an argument, and adds them up.
struct Wide {
  long words[8];
};
double NvEncodeAPICreateInstance(long a, long b, long c, long d, long e, long f, long g, long h, long i, double x,
                                 float y, struct Wide wide);
