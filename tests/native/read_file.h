#pragma once

#include <fstream>
#include <vector>

template <class T>
std::vector<T> read_file(const char* path) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  std::vector<T> content(size_t(file.tellg()) / sizeof(T));
  file.seekg(0).read(reinterpret_cast<char*>(content.data()), content.size() * sizeof(T));
  return content;
}
