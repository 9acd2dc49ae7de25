#include "report/model/mask_arguments.h"
#include "report/model/mask_source.h"
#include "report/model/words.h"
#include "tests/unit/catch.h"

namespace gpuleak {
namespace {

using Words = std::vector<std::string>;

std::string shown(const Words& command) {
  const Words once = mask_arguments(command);
  CHECK(mask_arguments(once) == once);
  return join(once, " ");
}

std::string shown(std::string_view text, std::string_view file) {
  std::string once = mask_source(text, file);
  if (text.find('\n') == text.npos) CHECK(mask_source(once, file) == once);
  return once;
}

TEST_CASE("the script or module is shown, through the programs that start it") {
  CHECK(shown({"python3.12", "-u", "my train", "other.py"}) == "python3.12 -u my train ***");
  CHECK(shown({"python", "-X", "dev", "-m", "pkg.train", "-m", "secret"}) == "python -X *** -m pkg.train -m ***");
  CHECK(shown({"torchrun", "--nproc-per-node", "8", "train.py", "x.py"}) == "torchrun --nproc-per-node 8 train.py ***");
  CHECK(shown({"env", "KEY=secret", "mpirun", "-np", "4", "python", "a.py"}) == "env KEY=*** mpirun -np 4 python a.py");
  CHECK(shown({"./render", "secret.py", "-m", "secret"}) == "./render *** -m ***");
  CHECK(mask_arguments({"mpirun", "./render", "scene"}, {"./render"}) == Words{"mpirun", "./render", "***"});
}

TEST_CASE("code on the command line is masked, and so is what follows it") {
  CHECK(shown({"sh", "-ec", "x.sh", "y.sh"}) == "sh -ec *** ***");
  CHECK(shown({"python", "-c", "print('secret')"}) == "python -c ***");
  CHECK(shown({"python", "-", "secret"}) == "python - ***");
  CHECK(shown({"bash", "-s", "secret"}) == "bash -s ***");
  CHECK(shown({"worker: redis://me:secret@host"}) == "worker:***");
}

TEST_CASE("numbers and the names of options are shown") {
  CHECK(shown({"a", "--lr=1e-4", "--batchSize", "-32", "-j8", "model.depth=4", "--"}) ==
        "a --lr=1e-4 --batchSize -32 -j8 model.depth=4 --");
  CHECK(shown({"a", "--pin", "1234", "--db-password=1234", "4111111111111111", "0xdead", "1.2.3.4"}) ==
        "a --pin *** --db-password=*** *** *** ***");
  CHECK(shown({"a", "-psecret", "c2VjcmV0=", "c2vjcmv0==", "--aB3xK9mQ2zP7w1", "-----BEGIN"}) ==
        "a -p*** *** *** *** ***");
}

TEST_CASE("Python's literals are masked, and the code around them is whole") {
  CHECK(shown(R"(f(b'a\'b', r"c\\", x, "#no") + 1)", "a.py") == R"(f(b'***', r"***", x, "***") + 1)");
  CHECK(shown(R"(f(f"{d["k"] or "secret"} {{", x))", "a.py") == R"(f(f"***", x))");
  CHECK(shown(R"(f("""it's "so" """, x))", "a.py") == R"(f("""***""", x))");
  CHECK(shown(R"(f(x, "cut sho)", "a.py") == R"(f(x, "***)");
  CHECK(shown(R"(f(x, """opens)", "a.py") == R"(f(x, """***)");
  CHECK(shown(R"(closes""", f(x)))", "a.py") == R"(***""", f(x)))");
}

TEST_CASE("a comment is shown only if it is plain prose") {
  CHECK(shown("x = 1  # TODO: free the non-ASCII names.", "a.py") == "x = 1  # TODO: free the non-ASCII names.");
  for (const char* comment : {"was hunter2", "the password is hunter", "f('hunter')", "aBcDeF", "me@host"})
    CHECK(shown(fmt::format("x = 1  # {}", comment), "a.py") == "x = 1  # ***");
}

TEST_CASE("harmless literals are shown") {
  const char* line = R"(log["loss"].append(f(x)['a b'].to("cuda:1"), "", "w", "\n", "--lr", "0.5"))  # noqa)";
  CHECK(shown(line, "a.py") == line);
  CHECK(shown(R"(f(["secret"], [k for k in["secret"]], password="1234"))", "a.py") ==
        R"(f(["***"], [k for k in["***"]], password="***"))");
}

TEST_CASE("a line may begin inside a literal or a comment") {
  CHECK(shown("x = f'''\nsecret {f()} secret", "a.py") == "***");
  CHECK(shown("# '''\nf('ab')", "a.py") == "f('***')");
  CHECK(shown("f('a\\\r\nsecret', x)", "a.py") == "***', x)");
  CHECK(shown("/* a\nsecret */ f();", "a.c") == " ****/ f();");
  CHECK(shown("f(R\"x(\n\"secret)\" )x\", 1);", "a.cpp") == "***)x\", 1);");
}

TEST_CASE("C's literals are masked by C's rules") {
  CHECK(shown(R"(f(1'000, '"', "secret", 2'000); // it is secret)", "a.cu") ==
        R"(f(1'000, '"', "***", 2'000); // ***)");
  CHECK(shown(R"x(f(R"(a"secret)", u8"//b", c);)x", "a.cpp") == R"x(f(R"(***)", u8"***", c);)x");
}

}  // namespace
}  // namespace gpuleak
