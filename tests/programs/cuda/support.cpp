#include "support.h"

#include <cstdio>
#include <cstdlib>
#include <iostream>

Driver cu;

void give_up(std::string_view problem, std::string_view subject) {
  std::cerr << problem << ": " << subject << '\n';
  std::_Exit(2);
}

void expect(CUresult expected, CUresult result, int line, const char* file) {
  if (result == expected) return;
  std::fprintf(stderr, "%s:%d: the driver gave %d, not %d\n", file, line, result, expected);
  std::_Exit(1);
}

void print_books() {
  const char* separator = "";
  std::cout << '{';
  SimulatedCudaBook book{};
  for (unsigned index = 0; cu.book(index, &book) != 0; ++index) {
    if (book.objects == 0) continue;
    std::cout << separator << '"' << book.resource << "\": [" << book.objects << ", " << book.bytes << ']';
    separator = ", ";
  }
  std::cout << "}\n";
}

CUmemAllocationProp physical_on(CUdevice device) {
  return {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
}

CUmemPoolProps pool_on(CUdevice device) {
  return {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
}

CUDA_RESOURCE_DESC view_of(CUarray array) { return {.resType = CU_RESOURCE_TYPE_ARRAY, .res = {.array = {array}}}; }
