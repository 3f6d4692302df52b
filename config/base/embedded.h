#pragma once

#include <string_view>

namespace warmgate {

// A file that the build has put into the program, by `warmgate_embed` of cmake/embed.cmake.
struct EmbeddedFile {
  std::string_view name;
  std::string_view content;
};

} // namespace warmgate
