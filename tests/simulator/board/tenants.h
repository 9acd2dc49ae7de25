// The real processes that share the simulated GPUs. Each has a row in the file that SIMULATED_CUDA_BOARD names, or
// with no such file a table of its own.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <vector>

namespace simulator {

struct Tenant {
  pid_t pid;
  size_t bytes;
};

// Gives this process a row. False if all are taken.
bool become_tenant();

// What the process that became a tenant holds of a GPU, by its place in all_gpus(). In a child forked since, it is
// still the parent's figure.
std::atomic<size_t>& own_bytes(size_t gpu);

// The living processes that hold some of the GPU.
std::vector<Tenant> tenants_of(size_t gpu);
size_t tenant_bytes(size_t gpu);

}  // namespace simulator
