// An extension after MinkowskiEngine's bug report: each call loses a 13,000-byte table.
#include <algorithm>
#include <cstddef>
#include <vector>

namespace {

constexpr size_t kCells = 3250;
int* volatile table;

}  // namespace

extern "C" int fullest_voxel(const float* points, size_t count, bool leaks) {
  const std::vector<float> copy(points, points + count);
  table = new int[kCells]();  // culprit
  int* cells = table;
  for (const float point : copy) ++cells[static_cast<size_t>(point * kCells) % kCells];
  const int fullest = *std::max_element(cells, cells + kCells);
  if (!leaks) delete[] cells;
  return fullest;
}
