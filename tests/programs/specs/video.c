// video CASE: the video decoder, which is traced, and the encoder and OptiX, which are not.
#include <dlfcn.h>

#include "spec_cuda.h"
#include "video_libraries.h"

static void* new_decoder(void) {
  void* decoder = NULL;
  MUST(!cuvidCreateDecoder(&decoder, NULL));  // decoders
  return decoder;
}

static void decoders(int step) {
  (void)step;
  new_decoder();
}

static void ok_decoders(int step) {
  (void)step;
  MUST(!cuvidDestroyDecoder(new_decoder()));
}

static void ok_encoder_and_optix(int step) {
  void* library = dlopen("libnvcuvid.so", RTLD_NOW);
  __typeof__(&optixQueryFunctionTable) query = dlsym(library, "optixQueryFunctionTable");
  __typeof__(&NvEncodeAPICreateInstance) looked_up = dlsym(library, "NvEncodeAPICreateInstance");
  const struct Wide wide = {{512, [7] = 1024}};
  MUST(query(step) == step + 1);
  MUST(looked_up(1, 2, 4, 8, 16, 32, 64, 128, 256, 0.5, 0.25F, wide) == 2047.75);
  MUST(NvEncodeAPICreateInstance(1, 2, 4, 8, 16, 32, 64, 128, 256, 0.5, 0.25F, wide) == 2047.75);
}

int main(int count, char** arguments) {
  const struct Case cases[] = {CASE(decoders), CASE(ok_decoders), CASE(ok_encoder_and_optix)};
  MUST(count == 2);
  open_cuda();
  RUN_CASE(cases, arguments[1], NULL);
}
