// As NVIDIA's is, this is named like a GLX library. Vulkan's loader looks this function up in each driver that it uses.
void* vk_icdGetInstanceProcAddr(void* instance, const char* name) { return 0; }
