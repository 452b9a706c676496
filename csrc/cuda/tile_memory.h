// The tilings that timing has chosen, kept in the user's cache folder so that later runs need not
// time them again. All tilings give the same bits, so a lost or stale file costs only speed.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace mpgcn::cuda {

using Choices = std::vector<size_t>;  // a tiling for each layer

class TileMemory {
 public:
  // `subject` tells this GPU and these layers from any others.
  explicit TileMemory(const std::string& subject);

  // By number of clips. `options` has how many tilings each layer has.
  std::map<size_t, Choices> recall(const std::vector<size_t>& options) const;
  void remember(size_t clips, const Choices& choices) const;

 private:
  std::string folder_, file_;  // empty for a user who has no home
};

}  // namespace mpgcn::cuda
