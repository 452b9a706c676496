cmake_minimum_required(VERSION 3.22)
project(recognise LANGUAGES CXX)

find_package(mpgcn REQUIRED)
add_executable(recognise recognise.cpp)
target_link_libraries(recognise PRIVATE mpgcn::mpgcn)
