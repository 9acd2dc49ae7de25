// An extension after MinkowskiEngine's bug report: each call loses a 13,000-byte table.
#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

namespace {

constexpr size_t kCells = 3250;
int* volatile table;

struct Key {
  std::vector<unsigned> strides;
  std::array<char, 48> name{};
};
Key* volatile key;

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

// As MinkowskiEngine's sparse_quantize does today: the binding copies a key that was made with new, and nobody deletes
// it. That is two blocks, of 80 bytes together.
extern "C" size_t count_voxels(const float* points, size_t count, bool leaks) {
  std::vector<size_t> cells(count);
  std::transform(points, points + count, cells.begin(), [](float point) { return point * kCells; });
  std::sort(cells.begin(), cells.end());
  key = new Key{.strides = std::vector<unsigned>(2, 1)};  // key
  if (!leaks) delete key;
  return std::unique(cells.begin(), cells.end()) - cells.begin();
}
