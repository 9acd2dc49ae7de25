// Records a notebook's cells, whose code is in no file.
#pragma once

#include <string_view>

namespace gpuleak {

// Once the interpreter's functions have been found; or, with false, when they are gone.
void expect_cells(bool is_possible);

bool is_file_of_cell(std::string_view file);

// For the file of each Python frame that is new.
void ask_for_cells_if_of_notebook(std::string_view file);

// For each stack with Python frames, since a cell that is run again has a new number and no new frame.
void ask_for_cells_again();

}  // namespace gpuleak
