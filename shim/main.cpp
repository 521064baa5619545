#include "shim/entry.hpp"

int main(int argc, char** argv) {
  ringfence::run_shim(std::span(argv, static_cast<std::size_t>(argc)).subspan(argc > 0 ? 1 : 0));
}
