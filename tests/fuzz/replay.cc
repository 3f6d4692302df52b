// Stands in for libFuzzer in ordinary builds: it runs a target on each file in a folder.
#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/fuzz/fuzzing.h"

int main(int argc, char** argv) {
  warmgate::fuzz::require(argc == 2 && !std::filesystem::is_empty(argv[1]), "there are inputs");
  for (const auto& file : std::filesystem::directory_iterator(argv[1])) {
    std::ostringstream input;
    input << std::ifstream(file.path(), std::ios::binary).rdbuf();
    std::fprintf(stderr, "%s\n", file.path().c_str());
    warmgate::fuzz::testOne(input.str());
  }
}
