// cuda_spec CASE: corners of the CUDA driver's rules.
// A case whose name starts with ok_ is healthy. Each of the others leaks at the line marked with its name.
#include <stdint.h>

#include "simulated_cuda.h"
#include "spec_cuda.h"

enum { kBlock = 2 * kMiB };

static CUstream stream;

// A pool fills at the start. For ten times as long the job then reads results back or polls, and allocates nothing.
static CUdeviceptr slot_of_pool(int step) {
  enum { kSlots = kSteps / 11 };
  static CUdeviceptr pool[kSlots];
  if (step < kSlots) MUST(!cuMemAlloc(&pool[step], kBlock));
  return pool[step % kSlots];
}

static void ok_pool_read_back(int step) {
  static char result[4 * kKiB];
  MUST(!cuMemcpy((CUdeviceptr)result, slot_of_pool(step), sizeof result));
}

static void ok_pool_polled(int step) {
  static CUevent done;
  if (step == 0) MUST(!cuEventCreate(&done, CU_EVENT_DISABLE_TIMING));
  slot_of_pool(step);
  MUST(!cuEventRecord(done, stream));
  while (cuEventQuery(done) == CUDA_ERROR_NOT_READY || cuStreamQuery(stream) == CUDA_ERROR_NOT_READY) usleep(100);
}

static void keep_all_freed(CUmemoryPool pool) {
  cuuint64_t threshold = UINT64_MAX;
  MUST(!cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
}

// The queue shrinks by one block a step, and the pool keeps them all.
static void drain(int step, CUmemoryPool pool, int waits) {
  static CUdeviceptr queue[kSteps];
  CUdeviceptr scratch = 0;
  for (int index = 0; step == 0 && index < kSteps; index++)
    MUST(!cuMemAllocFromPoolAsync(&queue[index], kBlock, pool, stream));
  MUST(!cuMemAllocFromPoolAsync(&scratch, kKiB, pool, stream) && !cuMemFreeAsync(scratch, stream));
  MUST(!cuMemFreeAsync(queue[step], stream));
  if (waits) MUST(!cuStreamSynchronize(stream));
  usleep(4000);
}

static CUmemoryPool default_pool(void) {
  CUmemoryPool pool = NULL;
  MUST(!cuDeviceGetDefaultMemPool(&pool, 0));
  return pool;
}

static void ok_queue_drained(int step) {
  keep_all_freed(default_pool());
  drain(step, default_pool(), 1);
}

static void ok_queue_drained_without_waiting(int step) { drain(step, default_pool(), 0); }

static void ok_queue_drained_and_given_back(int step) { drain(step, default_pool(), 1); }

static void ok_queue_drained_in_own_pool(int step) {
  static CUmemoryPool pool;
  const CUmemPoolProps on_device = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                    .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  if (step == 0) MUST(!cuMemPoolCreate(&pool, &on_device));
  keep_all_freed(pool);
  drain(step, pool, 1);
}

// The pool gives back its 512 MiB on each step, so it is no excuse for what the driver keeps.
static void hidden_beside_pool(int step) {
  (void)step;
  CUdeviceptr scratch = 0;
  unsigned long long hidden = 0;
  MUST(!cuMemAllocAsync(&scratch, 512 * kMiB, stream) && !cuMemFreeAsync(scratch, stream));
  MUST(!cuStreamSynchronize(stream) && !simulated_cuda_private_alloc(&hidden, kMiB));
  usleep(8000);
}

static void begin(void) { MUST(!cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL)); }

static CUgraph end(void) {
  CUgraph graph = NULL;
  MUST(!cuStreamEndCapture(stream, &graph));
  return graph;
}

static CUgraphExec instantiate(CUgraph graph, unsigned long long flags) {
  CUgraphExec executable = NULL;
  MUST(!cuGraphInstantiateWithFlags(&executable, graph, flags) && !cuGraphDestroy(graph));
  return executable;
}

static void launch_once(CUgraph graph) {
  CUgraphExec executable = instantiate(graph, 0);
  MUST(!cuGraphLaunch(executable, stream) && !cuStreamSynchronize(stream) && !cuGraphExecDestroy(executable));
}

static CUdeviceptr captured_allocation(void) {
  CUdeviceptr output = 0;
  begin();
  MUST(!cuMemAllocAsync(&output, kBlock, stream));  // graph_allocations
  return output;
}

// What a launched graph allocates and does not free outlives the graph.
static void graph_allocations(int step) {
  (void)step;
  captured_allocation();
  launch_once(end());
}

static void ok_graph_never_launched(int step) {
  (void)step;
  captured_allocation();
  MUST(!cuGraphExecDestroy(instantiate(end(), 0)));
}

static void ok_graph_frees_its_own(int step) {
  (void)step;
  MUST(!cuMemFreeAsync(captured_allocation(), stream));
  launch_once(end());
}

static void ok_graph_allocation_freed(int step) {
  const CUdeviceptr output = captured_allocation();
  launch_once(end());
  MUST(!(step % 2 ? cuMemFree(output) : cuMemFreeAsync(output, stream)));
}

static void ok_freed_by_another_graph(int step) {
  (void)step;
  const CUdeviceptr output = captured_allocation();
  launch_once(end());
  begin();
  MUST(!cuMemFreeAsync(output, stream));
  launch_once(end());
}

static void ok_freed_on_launch(int step) {
  static CUgraphExec executable;
  if (step == 0) captured_allocation();
  if (step == 0) executable = instantiate(end(), CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
  MUST(!cuGraphLaunch(executable, stream));
}

// The next graph gets the handle of the one that failed.
static void ok_capture_failed(int step) {
  (void)step;
  CUgraph graph = NULL;
  captured_allocation();
  MUST(cuStreamSynchronize(stream) && cuStreamEndCapture(stream, &graph) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  begin();
  launch_once(end());
}

static CUgraphNodeParams allocation_node(void) {
  CUgraphNodeParams node = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC};
  node.alloc.poolProps.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  node.alloc.bytesize = kBlock;
  return node;
}

static void node_in_child_graph(int step) {
  (void)step;
  CUgraph parent = NULL;
  CUgraphNode node = NULL;
  CUgraphNodeParams memory = allocation_node(), child = {.type = CU_GRAPH_NODE_TYPE_GRAPH};
  child.graph.ownership = CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE;
  MUST(!cuGraphCreate(&parent, 0) && !cuGraphCreate(&child.graph.graph, 0));
  MUST(!cuGraphAddNode(&node, child.graph.graph, NULL, NULL, 0, &memory));  // node_in_child_graph
  MUST(!cuGraphAddNode(&node, parent, NULL, NULL, 0, &child));
  launch_once(parent);
}

static void* newest(const char* name) {
  int version = 0;
  void* function = NULL;
  MUST(!cuDriverGetVersion(&version) && !cuGetProcAddress(name, &function, version, 0, NULL) && function);
  return function;
}

static void node_by_newest_form(int step) {
  (void)step;
  CUgraph graph = NULL;
  CUgraphNode node = NULL;
  CUgraphNodeParams memory = allocation_node();
  __typeof__(&cuGraphAddNode) add_node = newest("cuGraphAddNode");
  MUST(!cuGraphCreate(&graph, 0));
  MUST(!add_node(&node, graph, NULL, NULL, 0, &memory));  // node_by_newest_form
  launch_once(graph);
}

static void ok_newest_form_looked_up(int step) {
  (void)step;
  CUdeviceptr memory = 0;
  newest("cuMemAlloc");
  MUST(!cuMemAlloc(&memory, kBlock) && !cuMemFree(memory));
}

static CUgreenCtx new_green_context(void) {
  CUdevResource processors;
  CUdevResourceDesc description = NULL;
  CUgreenCtx context = NULL;
  MUST(!cuDeviceGetDevResource(0, &processors, CU_DEV_RESOURCE_TYPE_SM));
  MUST(!cuDevResourceGenerateDesc(&description, &processors, 1));
  MUST(!cuGreenCtxCreate(&context, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  return context;
}

// Unlike cuCtxDestroy, cuGreenCtxDestroy does not destroy the context's streams.
static void green_streams(int step) {
  (void)step;
  CUstream made = NULL;
  CUgreenCtx context = new_green_context();
  MUST(!cuGreenCtxStreamCreate(&made, context, CU_STREAM_NON_BLOCKING, 0));  // green_streams
  MUST(!cuStreamSynchronize(made) && !cuGreenCtxDestroy(context));
}

static void green_memory(int step) {
  (void)step;
  CUcontext view = NULL;
  CUdeviceptr memory = 0;
  CUgreenCtx context = new_green_context();
  MUST(!cuCtxFromGreenCtx(&view, context) && !cuCtxPushCurrent(view));
  MUST(!cuMemAlloc(&memory, kBlock));  // green_memory
  MUST(!cuCtxPopCurrent(NULL) && !cuGreenCtxDestroy(context));
}

static void ok_green_streams(int step) {
  (void)step;
  CUstream made = NULL;
  CUgreenCtx context = new_green_context();
  MUST(!cuGreenCtxStreamCreate(&made, context, CU_STREAM_NON_BLOCKING, 0));
  MUST(!cuStreamDestroy(made) && !cuGreenCtxDestroy(context));
}

static void contexts(int step) {
  (void)step;
  CUcontext context = NULL;
  MUST(!cuCtxCreate(&context, NULL, 0, 0));  // contexts
  MUST(!cuCtxPopCurrent(NULL));
  usleep(4000);
}

static CUmemGenericAllocationHandle physical_memory(void) {
  const CUmemAllocationProp on_device = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                         .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemGenericAllocationHandle memory = 0;
  MUST(!cuMemCreate(&memory, kBlock, &on_device, 0));
  return memory;
}

static CUarrayMapInfo backed_array(void) {
  const CUDA_ARRAY3D_DESCRIPTOR shape = {1024, 512, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_DEFERRED_MAPPING};
  CUarrayMapInfo tiles = {.resourceType = CU_RESOURCE_TYPE_ARRAY, .memOperationType = CU_MEM_OPERATION_TYPE_MAP};
  MUST(!cuArray3DCreate(&tiles.resource.array, &shape));  // backed_arrays
  tiles.memHandle.memHandle = physical_memory();
  MUST(!cuMemMapArrayAsync(&tiles, 1, stream) && !cuMemRelease(tiles.memHandle.memHandle));
  return tiles;
}

static void backed_arrays(int step) {
  (void)step;
  backed_array();
}

static void ok_backed_arrays(int step) {
  CUarrayMapInfo tiles = backed_array();
  tiles.memOperationType = CU_MEM_OPERATION_TYPE_UNMAP;
  if (step % 2) MUST(!cuMemMapArrayAsync(&tiles, 1, stream));
  MUST(!cuArrayDestroy(tiles.resource.array));
}

static CUmemGenericAllocationHandle bound_multicast(void) {
  const CUmulticastObjectProp properties = {.numDevices = 1, .size = kBlock};
  CUmemGenericAllocationHandle group = 0, memory = physical_memory();
  MUST(!cuMulticastCreate(&group, &properties));  // multicast_objects
  MUST(!cuMulticastBindMem(group, 0, memory, 0, kBlock, 0) && !cuMemRelease(memory));
  return group;
}

static void multicast_objects(int step) {
  (void)step;
  bound_multicast();
}

static void ok_multicast_objects(int step) {
  const CUmemGenericAllocationHandle group = bound_multicast();
  if (step % 2) MUST(!cuMulticastUnbind(group, 0, 0, kBlock));
  MUST(!cuMemRelease(group));
}

static void give_to_graph(unsigned flags) {
  CUuserObject object = NULL;
  CUgraph graph = NULL;
  MUST(!cuUserObjectCreate(&object, NULL, free, 2, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));  // user_objects
  MUST(!cuUserObjectRetain(object, 2) && !cuUserObjectRelease(object, 3));
  MUST(!cuGraphCreate(&graph, 0) && !cuGraphRetainUserObject(graph, object, 1, flags) && !cuGraphDestroy(graph));
}

static void user_objects(int step) {
  (void)step;
  give_to_graph(0);
}

static void ok_user_objects(int step) {
  (void)step;
  give_to_graph(CU_GRAPH_USER_OBJECT_MOVE);
}

int main(int count, char** arguments) {
  const struct Case cases[] = {
      CASE(ok_pool_read_back),
      CASE(ok_pool_polled),
      CASE(ok_queue_drained),
      CASE(ok_queue_drained_without_waiting),
      CASE(ok_queue_drained_and_given_back),
      CASE(ok_queue_drained_in_own_pool),
      CASE(hidden_beside_pool),
      CASE(graph_allocations),
      CASE(ok_graph_never_launched),
      CASE(ok_graph_frees_its_own),
      CASE(ok_graph_allocation_freed),
      CASE(ok_freed_by_another_graph),
      CASE(ok_freed_on_launch),
      CASE(ok_capture_failed),
      CASE(node_in_child_graph),
      CASE(node_by_newest_form),
      CASE(ok_newest_form_looked_up),
      CASE(green_streams),
      CASE(green_memory),
      CASE(ok_green_streams),
      CASE(contexts),
      CASE(backed_arrays),
      CASE(ok_backed_arrays),
      CASE(multicast_objects),
      CASE(ok_multicast_objects),
      CASE(user_objects),
      CASE(ok_user_objects),
  };
  MUST(count == 2);
  open_cuda();
  MUST(!cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  RUN_CASE(cases, arguments[1], NULL);
}
