cmake_minimum_required(VERSION 3.16)
project(clients C CXX)
find_package(memlog 1.0 REQUIRED)

add_executable(header_client header_client.c)
target_link_libraries(header_client PRIVATE memlog::memlog)

add_executable(library_client library_client.cpp)
target_link_libraries(library_client PRIVATE memlog::analysis)

enable_testing()
memlog_add_test(NAME roomy COMMAND header_client MAX_PEAK 1M OUTPUT roomy.xml)
memlog_add_test(NAME tight COMMAND header_client MAX_PEAK 0 OUTPUT tight.md)
