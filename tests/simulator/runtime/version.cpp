// The one file that is compiled for each major version.
#include "call.h"

extern "C" cudaError_t cudaRuntimeGetVersion(int* version) { return simulator::give(version, SIMULATED_MAJOR * 1000); }
