// Sizes as people type them, and figures and names as people read them.
#include "report/model/words.h"

#include "format/options.h"
#include "tests/unit/catch.h"

namespace gpuleak {
namespace {

TEST_CASE("every unit of a size is a power of 1024") {
  const auto bytes = [](const char* text) { return parse_size(text).value_or(UINT64_MAX); };
  CHECK(bytes("0") == 0);
  CHECK(bytes("4096") == 4096);
  CHECK(bytes("12B") == 12);
  CHECK(bytes(".5k") == 512);
  CHECK(bytes("10mb") == 10 << 20);
  CHECK(bytes(" 10 MiB\n") == 10 << 20);
  CHECK(bytes("1.5G") == 3ULL << 29);
  CHECK(bytes("2TiB") == 2ULL << 40);
}

TEST_CASE("these are not sizes") {
  const std::string text = GENERATE("", " ", ".", "MiB", "-1", "1e3", "1,5G", "1 2", "10 MiBs", "1iB", "9999999T");
  CAPTURE(text);
  CHECK_FALSE(parse_size(text));
}

TEST_CASE("a switch is on, off, or left as it was") {
  for (const char* on : {"1", "true", "YES", "On"}) CHECK(parse_switch(on, false));
  for (const char* off : {"0", "False", "no", "OFF"}) CHECK_FALSE(parse_switch(off, true));
  CHECK(parse_switch("", true));
  CHECK_FALSE(parse_switch("maybe", false));
}

TEST_CASE("figures have three significant digits and no exponent") {
  CHECK(number_text(1.2345) == "1.23");
  CHECK(number_text(99.96) == "100");
  CHECK(number_text(1234567) == "1234567");
  CHECK(size_text(0) == "0 B");
  CHECK(size_text(1023) == "1023 B");
  CHECK(size_text(1.7 * (1 << 20)) == "1.7 MiB");
  CHECK(size_text(-2048) == "-2 KiB");
  CHECK(size_text(0x1p41) == "2 TiB");
  CHECK(duration_text(0.0123) == "12.3 ms");
  CHECK(duration_text(90) == "90 s");
  CHECK(duration_text(150) == "2.5 min");
  CHECK(duration_text(3 * 3600) == "3 h");
  CHECK(duration_text(3 * 86400) == "3 days");
}

TEST_CASE("things are counted in English") {
  CHECK(count_text(1, "texture") == "1 texture");
  CHECK(count_text(0, "texture") == "0 textures");
  CHECK(count_text(2, "query") == "2 queries");
  CHECK(count_text(2, "array") == "2 arrays");
  CHECK(count_text(2, "process") == "2 processes");
  CHECK(noun_of("device_memory") == "device allocation");
  CHECK(noun_of("vertex_array") == "vertex array");
  CHECK(join({"a", "b", "c"}, ", ") == "a, b, c");
  CHECK(join({}, ", ").empty());
}

TEST_CASE("a short function name has no parameters, template arguments or return type") {
  CHECK(short_function("main") == "main");
  CHECK(short_function("<module>") == "<module>");
  CHECK(short_function("Scene::draw(int, char const*) const") == "Scene::draw");
  CHECK(short_function("void Pool<std::pair<int, int> >::grow<4>(unsigned long)") == "Pool::grow");
  CHECK(short_function("(anonymous namespace)::upload(void (*)(int))") == "upload");
  CHECK(short_function("name[abi:cxx11]()") == "name");
  CHECK(short_function("Job::operator()(int) const") == "Job::operator()");
  CHECK(short_function("Key::operator<(Key const&) const") == "Key::operator<");
  CHECK(short_function("operator new(unsigned long)") == "operator new");
  CHECK(short_function("").empty());
}

TEST_CASE("a place is the innermost line of the user's, or the best that is known") {
  const Frame call{.function = "glGenTextures"}, library{.module = "libscene.so"};
  const Frame users{.function = "draw", .file = "/src/render.py", .line = 41, .user = true};
  CHECK(place_text(Stack{call, library, users}) == "render.py:41");
  CHECK(place_text(Stack{call, {.function = "draw(int)", .user = true}}) == "draw");
  CHECK(place_text(Stack{call, library}) == "libscene.so");
  CHECK(place_text(Stack{}) == "an unknown place");
}

}  // namespace
}  // namespace gpuleak
