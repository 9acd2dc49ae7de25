// Looks for signs that the program reached a GPU by a way that the hooks do not cover, and notes them in the trace.
#pragma once

namespace gpuleak {

// Cheap when no library has been loaded since the last time.
void audit_new_modules();
void audit_before_unload();

// Also asks the drivers, so it is for when the program has finished with them.
void audit_process();

}  // namespace gpuleak
