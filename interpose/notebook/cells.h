// Records a notebook's cells, whose code is in no file.
#pragma once

namespace gpuleak {

// Once the interpreter's functions have been found; or, with false, when they are gone.
void expect_cells(bool is_possible);

}  // namespace gpuleak
