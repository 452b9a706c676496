#pragma once

#include <cstdio>
#include <cstdlib>

#define EXPECT(condition) \
  ((condition) ? void()   \
               : (std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition), std::_Exit(1)))
