// Streams, events, graphs and code.
#include "interpose/cuda/cuda_call.h"

namespace gpuleak {
namespace {

using enum Resource;

// A capture into an existing graph, which may be a node's body, makes no new graph when it ends.
std::array<std::atomic<CUgraph>, 64> capture_targets;
std::atomic<size_t> captures;

constexpr auto kCaptures = [](CudaCall&) { this_thread.is_capturing = true; };
constexpr auto kCapturesInto = [](CudaCall&, CUstream, CUgraph target) {
  this_thread.is_capturing = true;
  capture_targets[captures++ % capture_targets.size()] = target;
};
constexpr auto kEndsCapture = [](CudaCall& call, CUstream, CUgraph* out) {
  this_thread.is_capturing = false;
  if (out == nullptr || *out == nullptr) return;
  for (auto& target : capture_targets)
    if (CUgraph ended = *out; target.compare_exchange_strong(ended, nullptr)) return;
  call.acquire(graph, *out);
};

void added_node(CudaCall& call, const CUgraphNodeParams& node) {
  if (node.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) call.acquire(graph_memory, node.alloc.dptr, node.alloc.bytesize);
  if (node.type == CU_GRAPH_NODE_TYPE_GRAPH && node.graph.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE)
    call.end(Op::release, graph, word(node.graph.graph));
}

constexpr auto kCreatesLink = [](CudaCall& call, unsigned, CUjit_option*, void**, CUlinkState* out) {
  call.acquire(link_state, *out);
};

}  // namespace

CUDA_HOOK(cuStreamCreate, 2000, , kCreates<stream>);
CUDA_HOOK(cuStreamCreateWithPriority, 5050, , kCreates<stream>);
CUDA_HOOK(cuGreenCtxStreamCreate, 12050, , [](CudaCall& call, CUstream* out, CUgreenCtx context) {
  call.made({.context = word(context), .handle = word(*out), .op = Op::acquire, .resource = stream});
});
CUDA_RELEASE(cuStreamDestroy, 2000, , kDestroys<stream>);
CUDA_RELEASE(cuStreamDestroy, 4000, _v2, kDestroys<stream>);

CUDA_HOOK(cuEventCreate, 2000, , kCreates<event>);
CUDA_HOOK(cuIpcOpenEventHandle, 4010, , kCreates<event>);
CUDA_RELEASE(cuEventDestroy, 2000, , kDestroys<event>);
CUDA_RELEASE(cuEventDestroy, 4000, _v2, kDestroys<event>);

CUDA_HOOK(cuGraphCreate, 10000, , kCreates<graph>);
CUDA_HOOK(cuGraphClone, 10000, , kCreates<graph>);
CUDA_STREAM_HOOKS(CudaCall, cuStreamBeginCaptureToGraph, 12030, 12030, kCapturesInto);
CUDA_STREAM_HOOKS(CudaCall, cuStreamBeginCapture, 10000, 10000, kCaptures);
CUDA_HOOK(cuStreamBeginCapture, 10010, _v2, kCaptures);
CUDA_VARIANT(CudaCall, cuStreamBeginCapture, 10010, _v2_ptsz, _ptsz, kCaptures);
CUDA_STREAM_HOOKS(CudaCall, cuStreamEndCapture, 10000, 10000, kEndsCapture);
CUDA_HOOK(cuGraphAddMemAllocNode, 11040, , [](CudaCall& call, auto*, CUgraph, auto*, size_t, auto* node) {
  call.acquire(graph_memory, node->dptr, node->bytesize);
});
CUDA_HOOK(cuGraphAddNode, 12020, ,
          [](CudaCall& call, auto*, CUgraph, auto*, size_t, auto* node) { added_node(call, *node); });
CUDA_HOOK(cuGraphAddNode, 12030, _v2,
          [](CudaCall& call, auto*, CUgraph, auto*, auto*, size_t, auto* node) { added_node(call, *node); });
CUDA_RELEASE(cuGraphDestroy, 10000, , kDestroys<graph>);
CUDA_HOOK(cuGraphInstantiate, 10000, , kCreates<graph_exec>);
CUDA_HOOK(cuGraphInstantiate, 11000, _v2, kCreates<graph_exec>);
CUDA_HOOK(cuGraphInstantiateWithFlags, 11040, , kCreates<graph_exec>);
CUDA_STREAM_HOOKS(CudaCall, cuGraphInstantiateWithParams, 12000, 12000, kCreates<graph_exec>);
CUDA_RELEASE(cuGraphExecDestroy, 10000, , kDestroys<graph_exec>);

CUDA_HOOK(cuModuleLoad, 2000, , kCreates<module>);
CUDA_HOOK(cuModuleLoadData, 2000, , kCreates<module>);
CUDA_HOOK(cuModuleLoadDataEx, 2010, , kCreates<module>);
CUDA_HOOK(cuModuleLoadFatBinary, 2000, , kCreates<module>);
CUDA_RELEASE(cuModuleUnload, 2000, , kDestroys<module>);
CUDA_HOOK(cuLibraryLoadData, 12000, , kCreates<library>);
CUDA_HOOK(cuLibraryLoadFromFile, 12000, , kCreates<library>);
CUDA_RELEASE(cuLibraryUnload, 12000, , kDestroys<library>);
CUDA_HOOK(cuLinkCreate, 5050, , kCreatesLink);
CUDA_HOOK(cuLinkCreate, 6050, _v2, kCreatesLink);
CUDA_RELEASE(cuLinkDestroy, 5050, , kDestroys<link_state>);

}  // namespace gpuleak
