#include "cuda/tile_memory.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <sstream>

namespace mpgcn::cuda {
namespace {

// As the XDG base directory specification has it, which ignores a relative path.
std::string cache_folder() {
  const char *const cache = std::getenv("XDG_CACHE_HOME"), *const home = std::getenv("HOME");
  if (cache && *cache == '/') return cache;
  return home && *home == '/' ? std::string(home) + "/.cache" : "";
}

}  // namespace

TileMemory::TileMemory(const std::string& subject) : folder_(cache_folder()) {
  if (folder_.empty()) return;
  folder_ += "/mpgcn/cuda-tiles";
  file_ = folder_ + "/" + std::to_string(std::hash<std::string>()(subject));
}

// A line is a number of clips and then the choices. One that is damaged is passed over.
std::map<size_t, Choices> TileMemory::recall(const std::vector<size_t>& options) const {
  std::map<size_t, Choices> found;
  std::ifstream file(file_);
  for (std::string line; std::getline(file, line);) {
    std::istringstream numbers(line);
    size_t clips = 0;
    numbers >> clips;
    const Choices choices(std::istream_iterator<size_t>(numbers), {});
    if (std::equal(choices.begin(), choices.end(), options.begin(), options.end(), std::less())) {
      found[clips] = choices;
    }
  }
  return found;
}

// One append, so that processes may share the file. A read-only home just remembers nothing.
void TileMemory::remember(size_t clips, const Choices& choices) const {
  std::string line = std::to_string(clips);
  for (size_t choice : choices) line += " " + std::to_string(choice);
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  std::ofstream(file_, std::ios::app) << line + "\n";
}

}  // namespace mpgcn::cuda
